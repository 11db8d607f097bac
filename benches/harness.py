"""Starts simulators, and measures whole processes."""

import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

ROOT = Path(__file__).resolve().parent.parent
SPILE = os.environ.get("SPILE", str(ROOT / "target/release/spile"))
os.environ["DATAZOO_DISABLE_TELEMETRY"] = "1"  # For erpl-pyrfc, in every process that is started.


@dataclass
class Cost:
    cpu: float
    wall: float
    peak_mib: float


def measure(command: Sequence[str]) -> Cost:
    """User plus system seconds, wall seconds and peak memory of one process."""
    # A child's peak starts at the size of its parent, so GNU time, which is small, stands in between.
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        timed = ["time", "--format=%M", f"--output={peak.name}", *command]
        process = subprocess.Popen(timed, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        if status != 0:
            sys.exit(f"failed: {' '.join(command)}")
        return Cost(usage.ru_utime + usage.ru_stime, wall, int(peak.read()) / 1024)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*(statistics.median(values) for values in zip(*((c.cpu, c.wall, c.peak_mib) for c in costs))))


@dataclass
class Digest:
    rows: int
    hashes: int

    def __sub__(self, other: "Digest") -> "Digest":
        return Digest(self.rows - other.rows, self.hashes - other.hashes)


def digest(files: Path | list[str], columns: str = "*", condition: str = "true") -> Digest:
    """Equal for Parquet files that hold the same rows, in any order."""
    query = f"SELECT count(*), sum(hash(t)) FROM (SELECT {columns} FROM read_parquet(?) WHERE {condition}) t"
    return Digest(*duckdb.execute(query, [files if isinstance(files, list) else str(files)]).fetchall()[0])


def size_beside_pyarrow(file: Path) -> float:
    """The size of a Parquet file, as a multiple of what pyarrow writes for its rows by default."""
    theirs = io.BytesIO()
    pq.write_table(pq.read_table(file), theirs)
    return file.stat().st_size / theirs.tell()


def heading(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


@dataclass
class Simulator:
    folder: Path

    @property
    def settings(self) -> str:
        return (self.folder / "sim.toml").read_text()

    @property
    def output(self) -> Path:
        return self.folder / "spile.parquet"

    @property
    def system(self) -> dict[str, str]:
        return {key: str(value) for key, value in tomllib.loads(self.settings)["systems"]["sim"].items()}

    def request(self, path: str, body: bytes | None = None) -> bytes:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.system["url"] + path, body) as reply:
            return reply.read()

    def stats(self) -> dict[str, int]:
        return json.loads(self.request("/sim/stats"))

    def upsert(self, table: str, rows: list[dict[str, str]]) -> None:
        self.request(f"/sim/tables/{table}", json.dumps({"upsert": rows}).encode())

    def spile(self, arguments: Sequence[str], settings: str = "") -> Cost:
        config = self.folder / "spile.toml"
        config.write_text(self.settings + settings)
        return measure([SPILE, "--config", str(config), *arguments])

    def copy(self, query: str, settings: str = "") -> Cost:
        """Has Spile write the query's rows to `output`."""
        return self.spile(["sql", f"COPY ({query}) TO '{self.output}'"], settings)

    def copy_with_peer(self, table: str, path: Path) -> Cost:
        logon = [self.system[key] for key in ("port", "user", "password")]
        return measure([sys.executable, str(ROOT / "benches/rfc_script.py"), *logon, table, str(path)])


@contextmanager
def simulator(*options: str) -> Iterator[Simulator]:
    with tempfile.TemporaryDirectory() as name:
        config = Path(name) / "sim.toml"
        command = [SPILE, "sim", "--port=0", "--http-port=0", f"--write-config={config}", *options]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                while not config.exists():
                    if process.poll() is not None:
                        sys.exit(f"failed: {' '.join(command)}")
                    time.sleep(0.01)
                yield Simulator(Path(name))
            finally:
                process.terminate()
