"""Measures table reads and function calls against the simulator."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq
import shapes
from harness import SPILE, Simulator, digest, heading, measure, median, row, simulator
from rfc_script import erpl_load


def beside_peer(sim: Simulator, table: str, label: str) -> None:
    """Table to Parquet beside the peer, in turns. Both files must hold the same rows."""
    peers = sim.folder / "peer.parquet"
    runs = [(sim.copy_with_peer(table, peers), sim.copy(f"SELECT * FROM sim.{table}")) for _ in range(3)]
    peer, spile = (median(costs) for costs in zip(*runs))
    assert digest(peers) == digest(sim.output), f"the two files of {table} differ"
    file, size = pq.read_metadata(sim.output), sim.output.stat().st_size
    pq.write_table(pq.read_table(sim.output), peers)
    seconds = f"{peer.cpu:.2f}", f"{spile.cpu:.2f}", f"{peer.cpu / spile.cpu:.1f}"
    row(label, f"{file.num_rows:,} × {file.num_columns}", *seconds, f"{size / peers.stat().st_size:.2f}")


BESIDE_PEER = "Rows × columns", "Peer CPU s", "Spile CPU s", "Ratio", "File size, times pyarrow's"


def speed() -> None:
    heading("Table", *BESIDE_PEER)
    for table, scale in [("VBAK", 100_000), ("VBAK", 1_000_000), ("BSEG", 30_000), ("BSEG", 300_000)]:
        with simulator(f"--scale={scale}") as sim:
            beside_peer(sim, table, table)


def other_shapes() -> None:
    heading("Shape", *BESIDE_PEER)
    for shape, (_, most) in shapes.SHAPES.items():
        for rows in (most // 10, most):
            with tempfile.TemporaryDirectory() as folder:
                shapes.write(Path(folder), shape, rows)
                with simulator(f"--data={folder}") as sim:
                    beside_peer(sim, shapes.TABLE, shape)


def generations() -> None:
    """The same rows by each implementation of RFC_READ_TABLE, and by a BAPI."""
    heading("Seven fields of 500,000 orders", "CPU s", "Times generation 3", "Peak MiB")
    table = "SELECT vbeln, audat, erdat, erzet, kunnr, netwr, waerk FROM sim.vbak"
    call = "SELECT * FROM sap_call('sim', 'BAPI_SALESORDER_GETLIST', 'SALES_ORDERS')"
    costs, digests = [], []
    for label, generation, query in [*((f"Generation {n}", n, table) for n in (3, 2, 1)), ("`sap_call`", 3, call)]:
        with simulator("--scale=500000", f"--generation={generation}") as sim:
            costs.append(median([sim.copy(query) for _ in range(3)]))
            digests.append(digest(sim.output))
        row(label, f"{costs[-1].cpu:.2f}", f"{costs[-1].cpu / costs[0].cpu:.1f}", f"{costs[-1].peak_mib:.0f}")
    assert digests == digests[:1] * len(digests), "the files differ"


def memory() -> None:
    heading("Table", "Rows", "CPU s", "Peak MiB")
    for table, scale in [("VBAK", 1_000_000), ("VBAK", 10_000_000), ("BSEG", 333_334), ("BSEG", 3_333_334)]:
        with simulator(f"--scale={scale}") as sim:
            cost = sim.copy(f"SELECT * FROM sim.{table}")
            row(table, f"{pq.read_metadata(sim.output).num_rows:,}", f"{cost.cpu:.2f}", f"{cost.peak_mib:.0f}")


def start() -> None:
    heading("Query on the demo", "Start to exit, ms")
    for query in [
        "SELECT vbeln, erdat, netwr FROM demo.vbak LIMIT 10",
        "SELECT * FROM demo.bseg LIMIT 10",
        "SELECT k.land1, sum(v.netwr) FROM demo.vbak v JOIN demo.kna1 k USING (kunnr) GROUP BY 1",
    ]:
        row(f"`{query}`", f"{1000 * median([measure([SPILE, 'sql', query]) for _ in range(11)]).wall:.0f}")


def load() -> None:
    """What reading all of BSEG costs SAP, by the simulator's counters."""
    heading(
        "Generation",
        "Rows",
        "Calls",
        "Fewer than ERPL's",
        "Cells per row",
        "Fewer than 331",
        "Rows read per row",
        "Logons",
    )
    for generation, scale in [(3, 10_000), (3, 100_000), (3, 1_000_000), (2, 100_000), (1, 100_000), (1, 1_000_000)]:
        with simulator(f"--scale={scale}", f"--generation={generation}") as sim:
            sim.copy("SELECT * FROM sim.bseg")
            file, stats = pq.read_metadata(sim.output), sim.stats()
            rows, calls = file.num_rows, stats["calls"]
            cells, erpl = stats["cells_sent"] / rows, erpl_load(file.num_columns, rows)["calls"]
            fewer_cells, read = f"{file.num_columns / cells:.1f}×", f"{stats['rows_read'] / rows:.2f}"
            row(
                generation,
                f"{rows:,}",
                calls,
                f"{erpl / calls:.0f}×",
                f"{cells:.0f}",
                fewer_cells,
                read,
                stats["logons"],
            )


def latency() -> None:
    """Wall time with 50 ms added to each call. Pages are small, so that the simulator's own work does not fill the cores."""
    heading("Read", "Keys", "1 connection, s", "4 connections, s", "Ratio")
    for query, scale in [("SELECT * FROM sim.bseg", 30_000), ("SELECT vbeln, erdat, netwr FROM sim.vbak", 600_000)]:
        for keys, options in [("even", []), ("skewed", ["--skewed-keys"])]:
            with simulator(f"--scale={scale}", "--latency-ms=50", *options) as sim:
                one, four = (
                    sim.copy(query, f"package_size = 6000000\nmax_connections = {count}\n").wall for count in (1, 4)
                )
                row(f"`{query}`", keys, f"{one:.1f}", f"{four:.1f}", f"{one / four:.1f}")


BENCHMARKS: dict[str, Callable[[], None]] = {
    run.__name__: run for run in (speed, other_shapes, generations, memory, start, load, latency)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", choices=BENCHMARKS, help="by default, all")
    for name in parser.parse_args().benchmarks or BENCHMARKS:
        BENCHMARKS[name]()
