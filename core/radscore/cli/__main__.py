import sys

from radscore.cli.main import run

if __name__ == "__main__":
    sys.exit(run())
