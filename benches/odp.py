"""The same orders as a table, through OData in both formats, and as an ODP's initial load and delta."""

import argparse
import json

import pyarrow.parquet as pq
from harness import Cost, heading, median, row, simulator

ODP = "sap_odata('sim', 'ZSALES_SRV', 'EntityOf2LIS_11_VAHDR')"
JOB = """
[jobs.sales]
odp = { service = "ZSALES_SRV", entity_set = "EntityOf2LIS_11_VAHDR" }
update_mode = "delta"
delta_type = "ABR"
to = "sales"
"""


def main(rows: int) -> None:
    with simulator(f"--scale={rows}", "--atom-only") as sim:
        atom = median([sim.copy(f"SELECT * FROM {ODP}") for _ in range(3)])
    with simulator(f"--scale={rows}") as sim:
        costs: dict[str, Cost] = {"OData JSON": median([sim.copy(f"SELECT * FROM {ODP}") for _ in range(3)])}
        orders = pq.read_table(sim.output)
        assert orders.num_rows == rows, "rows are missing"
        fields = [name for name in orders.column_names if not name.startswith(("odq_", "rocancel"))]
        table = median([sim.copy(f"SELECT {', '.join(fields)} FROM sim.vbak") for _ in range(3)])
        costs |= {"OData Atom": atom, "ODP job, initial load": sim.spile(["run"], JOB)}
        upserts = [{"VBELN": key, "NETWR": "1.00"} for key in orders["vbeln"][-rows // 100 :].to_pylist()]
        sim.request("/sim/tables/VBAK", json.dumps({"upsert": upserts}).encode())
        costs["ODP job, a delta of 1%"] = sim.spile(["run"], JOB)
    heading(f"{rows:,} × {len(fields)}", "CPU s", "Times a table read", "Peak MiB")
    for name, cost in ({"Table read": table} | costs).items():
        row(name, f"{cost.cpu:.2f}", f"{cost.cpu / table.cpu:.1f}", f"{cost.peak_mib:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    main(parser.parse_args().rows)
