"""Measures DeltaQ beside a table read of the same cells, and its memory. Prints Markdown tables."""

import argparse

import pyarrow.parquet as pq
from harness import SPILE, Simulator, digest, heading, measure, median, row, simulator

DATASOURCES = {"2LIS_11_VAHDR": "VBAK", "0MATERIAL_ATTR": "MARA"}


def activate(sim: Simulator, datasource: str, transfer: str) -> None:
    config = sim.folder / "activate.toml"
    source = f'deltaq = {{ datasource = "{datasource}", transfer = "{transfer}" }}'
    config.write_text(f'{sim.settings}[jobs.it]\n{source}\nto = "unused"\n')
    measure([SPILE, "--config", str(config), "activate", "it"])


def speed(scale: int) -> None:
    """To Parquet, in turns. Both files must hold the same rows."""
    heading("DataSource", "Transfer", "Rows × columns", "Table read CPU s", "DeltaQ CPU s", "Ratio")
    with simulator(f"--scale={scale}") as sim:
        for datasource, table in DATASOURCES.items():
            ours = f"SELECT * EXCLUDE (rocancel) FROM sap_deltaq('sim', '{datasource}')"
            for transfer in ["trfc", "idoc"]:
                activate(sim, datasource, transfer)
                runs = []
                for _ in range(3):
                    pushed = sim.copy(ours)
                    expected, file = digest(sim.output), pq.read_metadata(sim.output)
                    runs.append((sim.copy(f"SELECT {', '.join(file.schema.names)} FROM sim.{table}"), pushed))
                    assert digest(sim.output) == expected, f"the two files of {table} differ"
                read, deltaq = (median(costs).cpu for costs in zip(*runs))
                size = f"{file.num_rows:,} × {file.num_columns}"
                row(datasource, transfer, size, f"{read:.2f}", f"{deltaq:.2f}", f"{deltaq / read:.2f}")


def memory(scale: int) -> None:
    heading("Rows of 2LIS_11_VAHDR", "Peak MiB")
    for rows in [scale, 5 * scale]:
        with simulator(f"--scale={rows}") as sim:
            cost = sim.copy("SELECT * FROM sap_deltaq('sim', '2LIS_11_VAHDR')")
            row(f"{pq.read_metadata(sim.output).num_rows:,}", f"{cost.peak_mib:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1_000_000, help="the number of sales orders")
    scale = parser.parse_args().scale
    speed(scale)
    memory(scale)
