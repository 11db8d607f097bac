"""Measures the installed Python package against the simulator, and prints Markdown tables.

Each read runs in a process of its own. Its cost is that of the read alone, without Python's start and imports.
"""

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from harness import SPILE, Cost, Simulator, heading, measure, median, row, simulator

# As many as fit the 512 characters of one call, which the usual script is limited to.
FIELDS = (
    "VBELN ERDAT ERZET ERNAM ANGDT BNDDT AUDAT VBTYP AUART AUGRU NETWR WAERK VKORG VTWEG SPART VKGRP VKBUR GSBER "
    "KNUMV VDATU KALSM VSBED BSTNK BSTDK KUNNR KOSTL STAFO STWAE AEDAT KOKRS"
)
PAGE_ROWS = 100_000


def with_spile(sim: Simulator, query: str) -> Any:
    return importlib.import_module("spile").connect(sim.folder / "sim.toml", progress=False).sql(query)


def pyrfc_loop(sim: Simulator, _: str) -> Any:
    """The usual script. Every value stays text."""
    logon = {key: sim.system[key] for key in ("ashost", "port", "client", "user")}
    sap = importlib.import_module("pyrfc").Connection(sysnr="00", passwd=sim.system["password"], lang="EN", **logon)
    names = FIELDS.split()
    request = {
        "QUERY_TABLE": "VBAK",
        "DELIMITER": "|",
        "GET_SORTED": "X",
        "FIELDS": [{"FIELDNAME": name} for name in names],
    }
    rows: list[list[str]] = []
    while lines := sap.call("RFC_READ_TABLE", **request, ROWSKIPS=len(rows), ROWCOUNT=PAGE_ROWS)["DATA"]:
        rows += ([cell.strip() for cell in line["WA"].split("|", len(names) - 1)] for line in lines)
    return importlib.import_module("pandas").DataFrame(rows, columns=names)


READS: dict[str, Callable[[Simulator, str], Any]] = {
    "write_parquet": lambda sim, query: with_spile(sim, query).write_parquet(sim.output),
    "to_arrow": lambda sim, query: with_spile(sim, query).to_arrow(),
    "to_pandas": lambda sim, query: with_spile(sim, query).to_pandas(),
    "pyrfc": pyrfc_loop,
}


def read_here(way: str, sim: Simulator, query: str) -> None:
    for library in ["pandas", "pyrfc" if way == "pyrfc" else "spile"]:
        importlib.import_module(library)
    cpu, wall = time.process_time(), time.perf_counter()
    rows = READS[way](sim, query)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    # Unlike getrusage, this does not start at the size of the parent.
    peak_kib = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(cpu, wall, int(peak_kib) / 1024)
    if way != "write_parquet":
        pq.write_table(pa.table(rows), sim.output)


def read(way: str, sim: Simulator, query: str) -> Cost:
    """Leaves the rows in the simulator's `output`."""
    script = "import sys, python as b; b.read_here(sys.argv[1], b.Simulator(b.Path(sys.argv[2])), sys.argv[3])"
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", script, way, str(sim.folder), query]
    return Cost(*map(float, subprocess.check_output(command, cwd=Path(__file__).parent, env=environment).split()))


def compare(label: str, first: Callable[[], Cost], second: Callable[[], Cost]) -> None:
    """In turns, by the median of five."""
    one, other = (median(costs) for costs in zip(*((first(), second()) for _ in range(5))))
    cells = [(one.cpu, other.cpu, one.cpu / other.cpu), (one.wall, other.wall, one.wall / other.wall)]
    row(label, *(f"{cell:.2f}" for three in cells for cell in three))


def main(scale: int) -> None:
    whole, some = "SELECT * FROM sim.vbak", f"SELECT {', '.join(FIELDS.split())} FROM sim.vbak"
    with simulator(f"--scale={scale}") as sim:

        def read_all(way: str, query: str) -> Cost:
            cost = read(way, sim, query)
            assert pq.read_metadata(sim.output).num_rows == scale, f"{way} lost rows"
            return cost

        in_rust = [SPILE, f"--config={sim.folder / 'sim.toml'}", "sql", f"CREATE TABLE kept AS {whole}"]
        heading("VBAK to Arrow", "Python CPU s", "Rust CPU s", "Ratio", "Python wall s", "Rust wall s", "Ratio")
        compare(f"{scale:,} × 129", lambda: read_all("to_arrow", whole), lambda: measure(in_rust))
        heading("VBAK to pandas", "Loop CPU s", "Spile CPU s", "Ratio", "Loop wall s", "Spile wall s", "Ratio")
        loop, ours = (lambda: read_all("pyrfc", "")), (lambda: read_all("to_pandas", some))
        compare(f"{scale:,} × {len(FIELDS.split())}", loop, ours)
    script = "import time; start = time.perf_counter(); import spile; print(time.perf_counter() - start)"
    seconds = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(11)]
    print(f"\n`import spile`: {1000 * statistics.median(seconds):.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=500_000, help="the rows of VBAK")
    main(parser.parse_args().scale)
