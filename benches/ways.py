"""The CPU cost of each way in beside plain RFC. SNC needs a realm, so run this through tests/peers/realm.py."""

import argparse
import os
import sys

from harness import SPILE, Cost, Simulator, digest, heading, measure, median, row, simulator

DIRECT = "ashost = '127.0.0.1'\nport = {port}\n"
SNC = "snc_lib = 'libgssapi_krb5.so.2'\nsnc_partnername = 'p:CN=SAPServiceSIM'\n"
WAYS = {
    "Plain RFC": DIRECT,
    "Two SAProuters": DIRECT + "saprouter = '/H/127.0.0.1/S/{port}/H/127.0.0.1/S/{port}'\n",
    "Logon group": "mshost = '127.0.0.1'\nmsserv = {port}\n",
    "WebSocket RFC": "wshost = '127.0.0.1'\nwsport = {http_port}\nca_file = '{ca_file}'\n",
    "SNC, Kerberos, encrypted": DIRECT + SNC,
    "SOAP over HTTPS": "url = '{url}'\nca_file = '{ca_file}'\n",
}


def copy(sim: Simulator, keys: str, table: str) -> tuple[Cost, object]:
    """The cost of writing a table to Parquet, and a digest of its rows."""
    values = {key: sim.setting(key) for key in ("port", "url", "ca_file")}
    keys = keys.format(http_port=values["url"].rpartition(":")[2], **values)
    config = sim.folder / "way.toml"
    config.write_text(f"[systems.sim]\nclient = '100'\nuser = 'DEMO'\npassword = 'demo'\n{keys}")
    cost = measure([SPILE, "--config", str(config), "sql", f"COPY (SELECT * FROM sim.{table}) TO '{sim.output}'"])
    return cost, digest(sim.output)


def compare(table: str, scale: int) -> None:
    """The ways take turns, and must all give the same rows."""
    options = ["--tls", f"--scale={scale}"]
    with simulator(*options) as usual, simulator(*options, "--snc-lib=libgssapi_krb5.so.2") as with_snc:
        rounds = [[copy(with_snc if SNC in keys else usual, keys, table) for keys in WAYS.values()] for _ in range(3)]
    assert len({rows for runs in rounds for _, rows in runs}) == 1, f"the files of {table} differ"
    costs = [median([cost for cost, _ in runs]) for runs in zip(*rounds)]
    for way, cost in zip(WAYS, costs):
        row(table, way, f"{cost.cpu:.2f}", f"{cost.cpu / costs[0].cpu:.2f}", f"{cost.peak_mib:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000, help="of each table")
    rows = parser.parse_args().rows
    if "SPILE_REALM" not in os.environ:
        sys.exit(__doc__)
    heading("Table", "Way in", "CPU s", "Times plain RFC", "Peak MiB")
    compare("VBAK", rows)
    compare("BSEG", rows // 3)
