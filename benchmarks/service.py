"""Measures `radscore serve` between dcmtk's storescu and Orthanc, as Markdown tables.

Usage: python benchmarks/service.py [speed] [sizes] [ledger] [load] [--rounds N] [--studies N]

speed   A real study, from its arrival to its report, against SimpleITK and pyradiomics.
sizes   Each way that a study arrives, at the usual size and at ten times it.
ledger  A contour's wait for its report, with an empty ledger and with 100,000 studies in it.
load    32 senders at once, and the service's memory over 1,024 studies.

Memory is that of the service and its workers together.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import service_load
import service_paths
import service_speed
from parts import SCRATCH


def main() -> None:
    parts = {
        "speed": lambda folder: service_speed.measure(folder, options.rounds),
        "sizes": service_paths.sizes,
        "ledger": service_load.long_ledger,
        "load": lambda folder: service_load.senders_and_memory(folder, options.studies),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--studies", type=int, default=1024)
    parser.add_argument("--scratch", type=Path, default=SCRATCH, help="on a real disk")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part '{min(unknown)}'")
    for name in options.parts:
        with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
            for line in parts[name](Path(scratch)):
                print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
