"""`python -m anatreg` is the `anatreg` command."""

import sys

from anatreg.cli import main

if __name__ == "__main__":
    sys.exit(main())
