"""Runs the command in its arguments, then prints its seconds and its peak resident gigabytes.

A process inherits its parent's peak, so the parent has to be as small as this script.
"""

import resource
import subprocess
import sys
import time

BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024

if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * BYTES_PER_UNIT / 1e9)
    sys.exit(status)
