"""Measures reads of the demo's tables against the simulator."""

import argparse
from collections.abc import Callable

import pyarrow.parquet as pq
from harness import SPILE, Simulator, digest, heading, measure, median, row, simulator, size_beside_pyarrow
from rfc_script import erpl_load


def beside_peer(sim: Simulator, table: str) -> None:
    """Table to Parquet beside the peer, in turns. Both files must hold the same rows."""
    peers = sim.folder / "peer.parquet"
    runs = [(sim.copy_with_peer(table, peers), sim.copy(f"SELECT * FROM sim.{table}")) for _ in range(3)]
    peer, spile = (median(costs) for costs in zip(*runs))
    assert digest(peers) == digest(sim.output), f"the two files of {table} differ"
    file = pq.read_metadata(sim.output)
    seconds = f"{peer.cpu:.2f}", f"{spile.cpu:.2f}", f"{peer.cpu / spile.cpu:.1f}"
    row(table, f"{file.num_rows:,} × {file.num_columns}", *seconds, f"{size_beside_pyarrow(sim.output):.2f}")


def speed() -> None:
    heading("Table", "Rows × columns", "Peer CPU s", "Spile CPU s", "Ratio", "File size, times pyarrow's")
    for table, scale in [("VBAK", 100_000), ("VBAK", 1_000_000), ("BSEG", 30_000), ("BSEG", 300_000)]:
        with simulator(f"--scale={scale}") as sim:
            beside_peer(sim, table)


def memory() -> None:
    heading("Source", "Rows", "CPU s", "Peak MiB")
    deltaq = "sap_deltaq('sim', '2LIS_11_VAHDR')"
    for source, smaller in [("sim.vbak", 1_000_000), ("sim.bseg", 333_334), (deltaq, 500_000)]:
        for scale in (smaller, 10 * smaller):
            with simulator(f"--scale={scale}") as sim:
                cost, rows = sim.copy(f"SELECT * FROM {source}"), pq.read_metadata(sim.output).num_rows
                row(f"`{source}`", f"{rows:,}", f"{cost.cpu:.2f}", f"{cost.peak_mib:.0f}")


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


BENCHMARKS: dict[str, Callable[[], None]] = {run.__name__: run for run in (speed, memory, start, load, latency)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", choices=BENCHMARKS, help="by default, all")
    for name in parser.parse_args().benchmarks or BENCHMARKS:
        BENCHMARKS[name]()
