"""Measures OData to Parquet beside a script on Polars and, if ERPL_PYTHON is set, beside ERPL's erpl_web."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from harness import ROOT, SPILE, Cost, digest, heading, measure, median, row
from odata_server import PATH, Service, serve

AS_TEXT = "COLUMNS(*)::VARCHAR"
ERPL = """
import sys, duckdb, erpl_extensions
settings = {"extension_directory": str(erpl_extensions.extension_dir()), "allow_unsigned_extensions": True,
            "autoinstall_known_extensions": False, "threads": 1}
duckdb.connect(config=settings).execute(f'''LOAD erpl_web; SET erpl_telemetry_enabled = false;
    COPY (SELECT * FROM odata_read('{sys.argv[1]}')) TO '{sys.argv[2]}' (FORMAT parquet, COMPRESSION snappy)''')
"""


def spile(origin: str, folder: Path) -> Cost:
    config = folder / "spile.toml"
    config.write_text(f'[systems.erp]\nurl = "{origin}"\nclient = "100"\nuser = "DEMO"\npassword = "demo"\n')
    copy = f"COPY (SELECT * FROM sap_odata('erp', 'ZWIDE_SRV', 'Wide')) TO '{folder}/spile.parquet'"
    copy += " OPTIONS (compression 'snappy')"  # As the peers write it.
    return measure([SPILE, "--config", str(config), "sql", copy])


def script(url: str, folder: Path) -> Cost:
    shutil.rmtree(folder, ignore_errors=True)
    return measure([sys.executable, str(ROOT / "benches/odata_script.py"), url, "DEMO:demo", str(folder)])


def main(rows: int, runs: int) -> None:
    service = Service(rows)
    print(f"{rows:,} rows, {len(service.columns)} columns, {sum(map(len, service.rows)) / 1e6:.0f} MB of JSON")
    heading("Peer", "Rows a page", "Peer CPU s", "Spile CPU s", "Ratio", "Peer peak MiB", "Spile peak MiB")

    def report(name: str, turns: list[tuple[Cost, Cost]]) -> None:
        peer, own = (median(costs) for costs in zip(*turns))
        seconds = f"{peer.cpu:.2f}", f"{own.cpu:.2f}", f"{peer.cpu / own.cpu:.1f}"
        row(name, f"{service.page_rows:,}", *seconds, f"{peer.peak_mib:.0f}", f"{own.peak_mib:.0f}")

    with serve(service) as origin, tempfile.TemporaryDirectory() as name:
        folder, url = Path(name), f"{origin}{PATH}Wide"
        for service.page_rows in (500, 5_000, 20_000):
            report("Script on Polars", [(script(url, folder / "script"), spile(origin, folder)) for _ in range(runs)])
            assert digest(folder / "script/*.parquet", AS_TEXT) == digest(folder / "spile.parquet", AS_TEXT), (
                "the rows differ"
            )
        if python := os.environ.get("ERPL_PYTHON"):
            # It is fastest with one thread and small pages, and it cannot read Edm.Time.
            service.page_rows, service.times_as_text = 500, True
            erpl = [python, "-c", ERPL, url, f"{folder}/erpl.parquet"]
            report("erpl_web", [(measure(erpl), spile(origin, folder)) for _ in range(runs)])
            assert digest(folder / "erpl.parquet").rows == rows, "erpl_web lost rows"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--runs", type=int, default=3)
    main(**vars(parser.parse_args()))
