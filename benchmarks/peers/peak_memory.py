"""Runs the command in its arguments, then prints its processor seconds and its peak resident gigabytes.

A process inherits its parent's peak, so the parent has to be as small as this script.
"""

import resource
import subprocess
import sys

BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024

if __name__ == "__main__":
    status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * BYTES_PER_UNIT / 1e9)
    sys.exit(status)
