"""Write the reference values of each family, or of those named, to FOLDER/FAMILY.gz."""

import argparse
import importlib
from pathlib import Path

import numpy as np
from suite.cases import Suite

HERE = Path(__file__).parent
STORED = HERE.parents[1] / "conformance/testdata"


def main() -> None:
    known = sorted(path.stem for path in (HERE / "families").glob("[a-z]*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(known))
    parser.add_argument("--out", type=Path, default=STORED, metavar="FOLDER")
    arguments = parser.parse_args()
    if unknown := set(arguments.families) - set(known):
        parser.error(f"no family named {', '.join(sorted(unknown))}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    for family in arguments.families or known:
        suite = Suite()
        with np.errstate(all="ignore"):
            importlib.import_module(f"families.{family}").build(suite)
        path = arguments.out / f"{family}.gz"
        suite.write(path)
        print(f"{family}: {len(suite.cases)} cases, {path.stat().st_size} bytes")


if __name__ == "__main__":
    main()
