"""The peer: a flat OData V2 entity set to a folder of Parquet, as fast as we can make it in Python.

Polars parses each page as one entity a line, on one thread, and applies Spile's default date rules. It needs JSON
without white space, as Gateway writes it.
"""

import argparse
import base64
import ctypes
import json
import os
from collections.abc import Iterator
from datetime import date
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urljoin, urlsplit
from xml.etree import ElementTree

# Idle threads and pages that are handed back to the kernel both cost CPU seconds.
os.environ["POLARS_MAX_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["_RJEM_MALLOC_CONF"] = "dirty_decay_ms:-1,muzzy_decay_ms:-1"
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
for option, size in [(M_TRIM_THRESHOLD, 2**30), (M_MMAP_THRESHOLD, 2**25)]:
    ctypes.CDLL(None).mallopt(option, size)

import polars as pl

FILE_ROWS = 25_000
SAP = "{http://www.sap.com/Protocols/SAPData}"
JSON_TYPES = {"Edm.Boolean": pl.Boolean, "Edm.Int32": pl.Int32}


class Source:
    def __init__(self, url: str, logon: str) -> None:
        self.url = url
        self.connection = HTTPConnection(urlsplit(url).netloc)
        self.headers = {"authorization": f"Basic {base64.b64encode(logon.encode()).decode()}"}

    def fetch(self, link: str) -> bytes:
        target = urlsplit(urljoin(self.url, link))._replace(scheme="", netloc="").geturl()
        self.connection.request("GET", target, headers=self.headers)
        response = self.connection.getresponse()
        if response.status != 200:
            raise SystemExit(f"status {response.status} for {target}")
        return response.read()

    def properties(self) -> list[dict[str, str]]:
        model = ElementTree.fromstring(self.fetch("$metadata"))
        types = {it.attrib["Name"]: it.attrib["EntityType"] for it in model.iterfind(".//{*}EntitySet")}
        wanted = types[self.url.split("/")[-1]].split(".")[-1]
        entity = next(it for it in model.iterfind(".//{*}EntityType") if it.attrib["Name"] == wanted)
        return [it.attrib for it in entity.iterfind("{*}Property")]

    def pages(self) -> Iterator[bytes]:
        """Each page's entities, one a line."""
        link = self.url + "?$format=json"
        while link:
            body = self.fetch(link)
            first, last = body.index(b"[") + 1, body.rindex(b"]")
            link = json.loads(body[:first] + body[last:])["d"].get("__next")
            if first < last:
                # Quotes within a text are escaped, so this is found only between entities.
                yield body[first:last].replace(b',{"__metadata"', b'\n{"__metadata"')


def converted(facets: dict[str, str]) -> pl.Expr:
    cell = pl.col(facets["Name"])
    match facets["Type"]:
        case "Edm.DateTime" if facets.get(SAP + "display-format") == "Date":
            milliseconds = cell.str.strip_prefix("/Date(").str.strip_suffix(")/").cast(pl.Int64)
            day = (milliseconds // 86_400_000).fill_null(0).cast(pl.Date)
            return pl.when(day < date(9999, 1, 1)).then(day).otherwise(date(2099, 12, 31))
        case "Edm.Time":
            hour, minute, second = (cell.str.slice(start, 2).cast(pl.Int64) for start in (2, 5, 8))
            return (((hour * 60 + minute) * 60 + second).clip(0, 86_399) * 1_000_000_000).cast(pl.Time)
        case "Edm.Decimal":
            return cell.cast(pl.Decimal(min(38, int(facets["Precision"])), int(facets["Scale"])))
        case "Edm.Int64":
            return cell.cast(pl.Int64)
        case _:
            return cell


def files(source: Source) -> Iterator[list[pl.DataFrame]]:
    properties = source.properties()
    schema = {it["Name"]: JSON_TYPES.get(it["Type"], pl.String) for it in properties}
    columns = [converted(it) for it in properties]
    frames: list[pl.DataFrame] = []
    for lines in source.pages():
        frames.append(pl.read_ndjson(lines, schema=schema).lazy().select(columns).collect())
        if sum(frame.height for frame in frames) >= FILE_ROWS:
            yield frames
            frames = []
    if frames:
        yield frames


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="of the entity set")
    parser.add_argument("logon", metavar="USER:PASSWORD")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    for number, frames in enumerate(files(Source(arguments.url, arguments.logon))):
        pl.concat(frames).write_parquet(arguments.folder / f"{number:05}.parquet", compression="snappy")
