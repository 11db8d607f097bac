"""Runs every benchmark, or the named ones, on the release build. Each prints Markdown tables."""

import argparse
import subprocess
import sys

from harness import ROOT

PYTHON = sys.executable
BENCHMARKS = {
    "tables": [PYTHON, "benches/tables.py"],
    "floors": ["cargo", "bench", "--quiet", "--bench=floors"],
    "ways": [PYTHON, "tests/peers/realm.py", PYTHON, "benches/ways.py"],
    "odata": [PYTHON, "benches/odata.py"],
    "odp": [PYTHON, "benches/odp.py"],
    "deltaq": [PYTHON, "benches/deltaq.py"],
    "jobs": [PYTHON, "benches/merge.py"],
    "python": [PYTHON, "benches/python.py"],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", choices=BENCHMARKS, help="by default, all")
    for name in parser.parse_args().benchmarks or BENCHMARKS:
        subprocess.run(BENCHMARKS[name], cwd=ROOT, check=True)
