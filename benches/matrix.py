"""Times each source, way in, interface and write mode on tables of several shapes, and prints Markdown tables.

One thing varies at a time. A cell is the client's CPU time as a multiple of a plain COPY of the same rows: a table on
generation 3, over plain RFC, by the command. Each result must hold the rows of that COPY. OData is served without gzip.
"""

import argparse
import csv
import importlib.util
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

from deltalake import DeltaTable
from harness import ROOT, Cost, Digest, Simulator, digest, heading, measure, median, row, simulator, size_beside_pyarrow
from shapes import SHAPES, TABLE, Shape, folder_of

import odata
import python

# The program that uses the library: `cargo build --release --example sql`.
RUST = os.environ.get("SPILE_RUST", str(ROOT / "target/release/examples/sql"))
WHOLE = f"SELECT * FROM sim.{TABLE}"
# Sources differ in their marks, and in the precision that they declare.
OWN_COLUMNS = "COLUMNS('(?i)^f[0-9]+$')::VARCHAR"
IDOC_CHARACTERS = 1_000
CHANGED_VALUES = {"CHAR": "NEW", "DATS": "20300101", "DEC": "0.01"}

# Switches that do not affect each other share a simulator.
USUAL = ("--no-gzip",)
SECOND = ("--generation=2", "--atom-only", "--no-gzip")
FIRST = ("--generation=1",)
SECURE = ("--tls", "--snc-lib=libgssapi_krb5.so.2")

DIRECT = "ashost = '127.0.0.1'\nport = {port}\n"
WAYS = {
    "Two SAProuters": (USUAL, DIRECT + "saprouter = '/H/127.0.0.1/S/{port}/H/127.0.0.1/S/{port}'"),
    "Logon group": (USUAL, "mshost = '127.0.0.1'\nmsserv = {port}"),
    "WebSocket RFC": (SECURE, "wshost = '127.0.0.1'\nwsport = {http_port}\nca_file = '{ca_file}'"),
    "SNC, encrypted": (SECURE, DIRECT + "snc_lib = 'libgssapi_krb5.so.2'\nsnc_partnername = 'p:CN=SAPServiceSIM'"),
    "SOAP over HTTPS": (SECURE, "url = '{url}'\nca_file = '{ca_file}'"),
}

# Each column's title, with a cost or a text.
type Cells = Iterator[tuple[str, Cost | str]]


@dataclass
class Case:
    """A shape at one size, with the simulators that serve it."""

    shape: Shape
    rows: int
    data: Path
    turns: int
    stack: ExitStack
    simulators: dict[tuple[str, ...], Simulator] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.plain = median([self.sim().copy(WHOLE) for _ in range(max(3, self.turns))])
        self.file_size = size_beside_pyarrow(self.sim().output)
        self.expected = digest(self.sim().output, OWN_COLUMNS)
        assert self.expected.rows == self.rows, "the plain COPY lost rows"

    def sim(self, options: tuple[str, ...] = USUAL) -> Simulator:
        if options not in self.simulators:
            self.simulators[options] = self.stack.enter_context(simulator(f"--data={self.data}", *options))
        return self.simulators[options]

    def check(self, name: str, found: Digest) -> None:
        assert found == self.expected, f"{self.shape.title}, {self.rows} rows: {name} gives other rows"

    def timed(self, name: str, run: Callable[[Simulator], Cost], on: tuple[str, ...] = USUAL) -> tuple[str, Cost]:
        """A cell for `run`, which leaves its rows in the simulator's `output`."""
        sim = self.sim(on)
        sim.output.unlink(missing_ok=True)
        cost = median([run(sim) for _ in range(self.turns)])
        self.check(name, digest(sim.output, OWN_COLUMNS))
        return name, cost

    def copied(self, name: str, source: str, on: tuple[str, ...] = USUAL) -> tuple[str, Cost]:
        return self.timed(name, lambda sim: sim.copy(f"SELECT * FROM {source}"), on)

    @property
    def changed_field(self) -> tuple[str, str]:
        """The first field outside the key, and a value that it seldom has."""
        name, column = next(pair for pair in zip(self.shape.names, self.shape.columns) if not pair[1].key)
        return name, CHANGED_VALUES[column.ddic_type]

    @contextmanager
    def changed(self) -> Iterator[None]:
        """Meanwhile, every hundredth row of the usual simulator has another value."""
        with open(self.data / f"{TABLE}.csv", newline="", encoding="utf-8") as file:
            originals = list(csv.DictReader([next(file), *islice(file, 0, None, 100)]))
        sim, before = self.sim(), self.expected
        sim.upsert(TABLE, [original | dict([self.changed_field]) for original in originals])
        sim.copy(WHOLE)
        self.expected = digest(sim.output, OWN_COLUMNS)
        assert self.expected != before, "nothing has changed"
        yield
        sim.upsert(TABLE, originals)
        self.expected = before

    def run_job(self, name: str, keys: str) -> Cost:
        return self.sim().spile(["run"], f"[jobs.{name}]\nto = '{name}'\n{keys}\n")

    def landed(self, name: str, condition: str = "true") -> Digest:
        target = self.sim().folder / name
        files = DeltaTable(target).file_uris() if (target / "_delta_log").exists() else target / "*.parquet"
        return digest(files, OWN_COLUMNS, condition)


def peers(case: Case) -> Cells:
    def odata_script(sim: Simulator) -> Cost:
        folder = sim.folder / "script"
        cost = odata.script(f"{sim.system['url']}/sap/opu/odata/sap/ZTABLES_SRV/{TABLE}", folder)
        case.check("the OData script", digest(folder / "*.parquet", OWN_COLUMNS))
        return cost

    yield case.timed("`rfc_script.py`", lambda sim: sim.copy_with_peer(TABLE, sim.output))
    yield "`odata_script.py`", median([odata_script(case.sim()) for _ in range(case.turns)])
    yield case.copied("Spile, OData JSON", f"sap_odata('sim', 'ZTABLES_SRV', '{TABLE}')")
    yield "File size, times pyarrow's", f"{case.file_size:.2f}"


def sources(case: Case) -> Cells:
    yield case.copied("Generation 2", f"sim.{TABLE}", SECOND)
    yield case.copied("Generation 1", f"sim.{TABLE}", FIRST)
    yield case.copied("OData JSON", f"sap_odata('sim', 'ZTABLES_SRV', '{TABLE}')")
    yield case.copied("OData Atom", f"sap_odata('sim', 'ZTABLES_SRV', '{TABLE}')", SECOND)
    fits_idoc = sum(column.length + 2 for column in case.shape.columns) < IDOC_CHARACTERS
    for name, transfer in [("DeltaQ, IDoc", "idoc"), ("DeltaQ, tRFC", "trfc")]:
        if transfer == "idoc" and not fits_idoc:
            yield name, "Too wide"
            continue
        job = f"[jobs.it]\nto = 'unused'\ndeltaq = {{ datasource = '{TABLE}', transfer = '{transfer}' }}\n"
        case.sim().spile(["activate", "it"], job)
        yield case.copied(name, f"sap_deltaq('sim', '{TABLE}')")
    yield case.copied("`sap_call`", f"sap_call('sim', 'Z_GET_{TABLE}', 'ROWS')")


def ways(case: Case) -> Cells:
    def copy(keys: str, sim: Simulator) -> Cost:
        keys = keys.format(http_port=sim.system["url"].rpartition(":")[2], **sim.system)
        settings = f"[systems.way]\nclient = '100'\nuser = 'DEMO'\npassword = 'demo'\n{keys}\n"
        return sim.copy(f"SELECT * FROM way.{TABLE}", settings)

    for name, (options, keys) in WAYS.items():
        yield case.timed(name, partial(copy, keys), options)


def interfaces(case: Case) -> Cells:
    def in_rust(sim: Simulator) -> Cost:
        return measure([RUST, str(sim.folder / "sim.toml"), f"COPY ({WHOLE}) TO '{sim.output}'"])

    def in_python(method: str) -> tuple[str, Cost]:
        return case.timed(f"Python, `{method}`", lambda sim: python.read(method, sim, WHOLE))

    yield case.timed("Rust, `COPY`", in_rust)
    yield from map(in_python, ["write_parquet", "to_arrow", "to_pandas"])


def writes(case: Case) -> Cells:
    """A table job's first load, and a second that reads all rows again. Each runs once."""
    jobs = {write: f"table = '{TABLE}'\nwrite = '{write}'" for write in ["replace", "append", "merge", "history"]}
    jobs["history"] += f"\nhistory = {{ historical = ['{case.changed_field[0]}'] }}"
    first = case.expected
    for write, keys in jobs.items():
        yield f"`{write}`", case.run_job(write, keys)
        case.check(write, case.landed(write))
    with case.changed():
        for write, keys in jobs.items():
            yield f"`{write}` again", case.run_job(write, keys)
            found = case.landed(write, "is_current" if write == "history" else "true")
            case.check(f"{write} again", found - first if write == "append" else found)


def deltas(case: Case) -> Cells:
    """An initial load and a delta, both merged. Each runs once."""
    jobs = {
        "ODP": f"odp = {{ service = 'ZSALES_SRV', entity_set = 'EntityOf{TABLE}' }}\ndelta_type = 'AIMD'",
        "DeltaQ": f"deltaq = {{ datasource = '{TABLE}', transfer = 'trfc' }}",
    }
    for name, keys in jobs.items():
        mode = "init" if name == "DeltaQ" else "delta"
        yield f"{name}, initial load", case.run_job(name.lower(), f"{keys}\nupdate_mode = '{mode}'")
        case.check(name, case.landed(name.lower()))
    with case.changed():
        for name, keys in jobs.items():
            yield f"{name}, delta", case.run_job(name.lower(), f"{keys}\nupdate_mode = 'delta'")
            case.check(f"the delta of {name}", case.landed(name.lower()))


PARTS = {part.__name__: part for part in (peers, sources, ways, interfaces, writes, deltas)}


def main(parts: list[str], shapes: list[str], sizes: list[float], turns: int, memory: bool) -> None:
    def shown(cost: Cost | str, unit: float) -> str:
        if isinstance(cost, str):
            return cost
        return f"{cost.cpu / unit:.2f}" + (f" ({cost.peak_mib:.0f})" if memory else "")

    tables: dict[str, list[dict[str, str]]] = {part: [] for part in parts}
    try:
        for name, rows in [(name, max(1, round(SHAPES[name].large_rows * size))) for name in shapes for size in sizes]:
            with ExitStack() as stack:
                case = Case(SHAPES[name], rows, folder_of(name, rows), turns, stack)
                start = {"Shape": case.shape.title, "Rows": f"{rows:,}", "`COPY`, CPU s": shown(case.plain, 1)}
                for part in parts:
                    cells = {title: shown(cost, case.plain.cpu) for title, cost in PARTS[part](case)}
                    print(f"{name}, {rows:,} rows, {part}:", *cells.values(), file=sys.stderr)
                    tables[part].append(start | cells)
    finally:
        for part, lines in tables.items():
            if lines:
                print(f"\n### {part.capitalize()}")
                heading(*lines[0])
                for line in lines:
                    row(*line.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default, all")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--sizes", nargs="+", type=float, default=[0.1, 1], help="factors for the rows: 0.1 and 1")
    parser.add_argument("--turns", type=int, default=1, help="take the median of as many reads; the COPY has three")
    parser.add_argument("--memory", action="store_true", help="add the peak MiB to each cell")
    given = parser.parse_args()
    given.parts = list(dict.fromkeys(given.parts or PARTS))
    if "interfaces" in given.parts and not (shutil.which(RUST) and importlib.util.find_spec("spile")):
        sys.exit("The part `interfaces` needs `cargo build --release --example sql` and `pip install .`")
    if "ways" in given.parts and "SPILE_REALM" not in os.environ:
        os.execv(sys.executable, [sys.executable, str(ROOT / "tests/peers/realm.py"), sys.executable, *sys.argv])
    main(**vars(given))
