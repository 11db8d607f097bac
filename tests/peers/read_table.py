"""Reads a table from the simulator with a third-party RFC client and prints the rows as JSON.

Each row maps field names to the text in their slot, without the blanks around it. Rows are sorted by those texts.
"""

import argparse
import importlib
import json
import os
import sys
from typing import Any

LOGON = {"ashost": "127.0.0.1", "sysnr": "00", "client": "100", "user": "DEMO", "passwd": "demo"}


def confine(ports: set[int | None]) -> None:
    """Keeps a library that falls back on SAP's usual ports from dialling anything but the simulator."""

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect" and arguments[1] not in {("127.0.0.1", port) for port in ports}:
            raise RuntimeError(f"{arguments[1]} is not the simulator")

    sys.addaudithook(check)


def connect(library: str, port: int, way: dict[str, Any]) -> Any:
    os.environ["DATAZOO_DISABLE_TELEMETRY"] = "1"
    if library == "saprfclib":
        return importlib.import_module("saprfclib").connect(port=port, **LOGON, **way)
    return importlib.import_module("pyrfc").Connection(port=str(port), lang="EN", **LOGON)


def read(sap: Any, table: str, fields: list[str]) -> list[dict[str, str]]:
    reply = sap.call("RFC_READ_TABLE", QUERY_TABLE=table, FIELDS=[{"FIELDNAME": name} for name in fields])
    names = [field["FIELDNAME"].rstrip() for field in reply["FIELDS"]]
    starts = [int(field["OFFSET"]) for field in reply["FIELDS"]]
    slots = [slice(start, end) for start, end in zip(starts, [*starts[1:], 512], strict=True)]
    return [{name: row["WA"][slot].strip() for name, slot in zip(names, slots, strict=True)} for row in reply["DATA"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["saprfclib", "erpl-pyrfc"])
    parser.add_argument("port", type=int)
    parser.add_argument("table")
    parser.add_argument("fields", nargs="+")
    parser.add_argument("--way", type=json.loads, default={}, help="further keywords for saprfclib, as JSON")
    parser.add_argument("--ca-file", help="the certificate to trust")
    args = parser.parse_args()
    confine({args.port, args.way.get("wsport")})
    if args.ca_file:
        os.environ["SSL_CERT_FILE"] = args.ca_file
    rows = read(connect(args.library, args.port, args.way), args.table, args.fields)
    print(json.dumps(sorted(rows, key=lambda row: [row[name] for name in args.fields])))
