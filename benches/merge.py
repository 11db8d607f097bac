"""A job's merge of recent changes beside Python's deltalake."""

import argparse
import os
import shutil
import sys
from pathlib import Path

import duckdb
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable
from harness import Cost, Simulator, digest, heading, measure, median, row, simulator

PEER = """import sys, pyarrow.parquet as pq
from deltalake import DeltaTable
changes = pq.read_table(sys.argv[2])
merge = DeltaTable(sys.argv[1]).merge(changes, "t.vbeln = s.vbeln", source_alias="s", target_alias="t")
merge.when_matched_update_all().when_not_matched_insert_all().execute()"""

JOB = """
[jobs.orders]
system = "sim"
table = "VBAK"
where = "VBELN >= @From"
write = "merge"
to = "{target}"
"""


def run_job(sim: Simulator, target: Path, start: str) -> Cost:
    return sim.spile(["run", f"--param=From={start}"], JOB.format(target=target))


def files(table: Path) -> list[str]:
    return DeltaTable(table).file_uris()


def copy(table: Path, name: str) -> Path:
    shutil.rmtree(table.with_name(name), ignore_errors=True)
    return shutil.copytree(table, table.with_name(name), copy_function=os.link)


def report(name: str, cost: Cost, before: Path, after: Path) -> None:
    old, new = ({Path(file).name for file in files(table)} for table in (before, after))
    row(name, f"{cost.wall:.2f}", f"{cost.cpu:.2f}", f"{cost.peak_mib:.0f}", f"{len(old - new)} of {len(old)}")


def merge(rows: int, changes: int, turns: int) -> None:
    with simulator(f"--scale={rows}") as sim:
        loaded, changed = sim.folder / "loaded", sim.folder / "changed.parquet"
        run_job(sim, loaded, "0")
        recent = duckdb.execute("SELECT vbeln FROM read_parquet(?) ORDER BY 1 DESC LIMIT ?", [files(loaded), changes])
        keys = [key for (key,) in recent.fetchall()]
        upserts = [{"VBELN": key, "BSTNK": f"changed {key}", "NETWR": "1.00"} for key in keys]
        sim.upsert("VBAK", upserts)
        spile_costs, peer_costs = [], []
        for _ in range(turns):
            ours, theirs = copy(loaded, "ours"), copy(loaded, "theirs")
            spile_costs.append(run_job(sim, ours, keys[-1]))
            source = DeltaTable(ours).to_pyarrow_dataset().to_table(filter=pc.field("vbeln") >= keys[-1])
            assert source["bstnk"].to_pylist() == [f"changed {key}" for key in source["vbeln"].to_pylist()]
            pq.write_table(source, changed)
            peer_costs.append(measure([sys.executable, "-c", PEER, str(theirs), str(changed)]))
        assert source.num_rows == changes and digest(files(ours)) == digest(files(theirs)), "the two tables differ"
        spile, peer = median(spile_costs), median(peer_costs)
        heading(f"{changes:,} changes into {rows:,} rows", "Wall s", "CPU s", "Peak MiB", "Files rewritten")
        report("`deltalake`", peer, loaded, theirs)
        report("`spile run`", spile, loaded, ours)
        row("Ratio", f"{peer.wall / spile.wall:.1f}", f"{peer.cpu / spile.cpu:.1f}", "", "")
        everything = copy(loaded, "everything")
        report("`spile run`, reading all rows", run_job(sim, everything, "0"), loaded, everything)
        assert digest(files(everything)) == digest(files(ours)), "a full read gives another table"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--changes", type=int, default=10_000)
    parser.add_argument("--turns", type=int, default=3)
    merge(**vars(parser.parse_args()))
