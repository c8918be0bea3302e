"""`python -m cvxmodels`."""

import sys

from cvxmodels.cli import main

if __name__ == "__main__":
    sys.exit(main())
