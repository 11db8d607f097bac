"""Runs every benchmark, or the named ones, on the release build. Each prints Markdown tables."""

import argparse
import subprocess
import sys

from harness import ROOT

PYTHON = sys.executable
BENCHMARKS = {
    "matrix": [PYTHON, "benches/matrix.py"],
    "tables": [PYTHON, "benches/tables.py"],
    "floors": ["cargo", "bench", "--quiet", "--bench=floors"],
    "odata": [PYTHON, "benches/odata.py"],
    "jobs": [PYTHON, "benches/merge.py"],
    "python": [PYTHON, "benches/python.py"],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", choices=BENCHMARKS, help="by default, all")
    for name in parser.parse_args().benchmarks or BENCHMARKS:
        subprocess.run(BENCHMARKS[name], cwd=ROOT, check=True)
