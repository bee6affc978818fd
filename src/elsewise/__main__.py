"""`python -m elsewise` is the `elsewise` command."""

import sys

from elsewise.cli import main

if __name__ == "__main__":
    sys.exit(main())
