"""An OData V2 service with one wide entity set, written as Gateway writes it. Rows are rendered once, at the start."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

PATH = "/sap/opu/odata/sap/ZWIDE_SRV/"
DAY_MS = 86_400_000
WORDS = ["steel", "bolt", "pump", "valve", "housing", "seal", "motor", "drive", "cable", "Müller", r"\"spare\""]


@dataclass
class Column:
    name: str
    facets: str
    cell: Callable[[int], str]


def columns(chance: random.Random) -> list[Column]:
    """70 texts, 12 dates, 10 decimals, 2 times, 3 booleans and 3 integers, mixed."""

    def mostly(blank: str, share: float, cell: Callable[[], str]) -> Callable[[int], str]:
        return lambda _: blank if chance.random() < share else cell()

    def code(length: int, count: int) -> Callable[[], str]:
        codes = ['"' + "".join(chance.choices("ABCDEFGHKLMNPRSTVWZ0123456789", k=length)) + '"' for _ in range(count)]
        return lambda: chance.choice(codes)

    def number() -> str:
        return f'"{chance.randrange(200_000):010}"'

    def prose() -> str:
        return '"' + " ".join(chance.choices(WORDS, k=chance.randint(1, 4))) + '"'

    def day() -> str:
        days = 2_932_896 if chance.random() < 0.02 else chance.randrange(18_000, 20_500)
        return f'"\\/Date({days * DAY_MS})\\/"'

    def amount() -> str:
        return f'"{chance.randrange(-(10**5), 10**7) / 100:.2f}"'

    def time(_: int) -> str:
        return f'"PT{chance.randrange(24):02}H{chance.randrange(60):02}M{chance.randrange(60):02}S"'

    def text(length: int) -> str:
        return f'Type="Edm.String" MaxLength="{length}"'

    kinds: list[tuple[str, Callable[[int], str]]] = []
    for place in range(55):
        length = (1, 2, 3, 4, 4, 10)[place % 6]
        kinds.append((text(length), mostly('""', (0, 0.3, 0.9, 1)[place % 4], code(length, 3 + place))))
    kinds += [(text(10), mostly('""', place / 10, number)) for place in range(9)]
    kinds += [(text(40), mostly('""', place / 6, prose)) for place in range(5)]
    date = 'Type="Edm.DateTime" Precision="0" sap:display-format="Date"'
    kinds += [(date, mostly("null", place / 14, day)) for place in range(12)]
    kinds += [('Type="Edm.Decimal" Precision="15" Scale="2"', mostly('"0.00"', at / 12, amount)) for at in range(10)]
    kinds += [('Type="Edm.Time"', time)] * 2
    kinds += [('Type="Edm.Boolean"', mostly("false", 0.8, lambda: "true"))] * 3
    kinds += [('Type="Edm.Int32"', mostly("0", 0.3, lambda: str(chance.randrange(5000))))] * 3
    chance.shuffle(kinds)
    key = Column("Id", text(10) + ' Nullable="false"', lambda row: f'"{row:010}"')
    return [key, *(Column(f"Field{place:02}", *kind) for place, kind in enumerate(kinds, 1))]


class Service:
    def __init__(self, rows: int) -> None:
        self.page_rows = 5_000
        self.times_as_text = False
        self.columns = columns(random.Random(1))
        self.rows = [self.render(row) for row in range(rows)]

    def render(self, row: int) -> bytes:
        address = f"http://sap.example.com:8000{PATH}Wide('{row:010}')"
        cells = ",".join(f'"{column.name}":{column.cell(row)}' for column in self.columns)
        return f'{{"__metadata":{{"id":"{address}","uri":"{address}","type":"ZWIDE_SRV.Row"}},{cells}}}'.encode()

    def metadata(self) -> bytes:
        properties = "".join(f'<Property Name="{column.name}" {column.facets}/>' for column in self.columns)
        return f"""<?xml version="1.0" encoding="utf-8"?>
<edmx:Edmx Version="1.0" xmlns:edmx="http://schemas.microsoft.com/ado/2007/06/edmx"
 xmlns:m="http://schemas.microsoft.com/ado/2007/08/dataservices/metadata" xmlns:sap="http://www.sap.com/Protocols/SAPData">
<edmx:DataServices m:DataServiceVersion="2.0"><Schema Namespace="ZWIDE_SRV" xmlns="http://schemas.microsoft.com/ado/2008/09/edm">
<EntityType Name="Row"><Key><PropertyRef Name="Id"/></Key>
{properties.replace("Edm.Time", "Edm.String") if self.times_as_text else properties}</EntityType>
<EntityContainer Name="Entities" m:IsDefaultEntityContainer="true">
<EntitySet Name="Wide" EntityType="ZWIDE_SRV.Row" sap:pageable="false"/></EntityContainer>
</Schema></edmx:DataServices></edmx:Edmx>""".encode()

    def page(self, origin: str, start: int) -> bytes:
        end = start + self.page_rows
        link = f',"__next":"{origin}{PATH}Wide?$format=json&$skiptoken={end}"' if end < len(self.rows) else ""
        return b'{"d":{"results":[' + b",".join(self.rows[start:end]) + f"]{link}}}}}".encode()


@contextmanager
def serve(service: Service) -> Iterator[str]:
    """Serves on loopback, without compression. Yields the origin."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            url = urlsplit(self.path)
            start = int(parse_qs(url.query).get("$skiptoken", ["0"])[0])
            is_model = url.path.endswith("metadata")
            body = service.metadata() if is_model else service.page(origin, start)
            self.send_response(200)
            self.send_header("content-type", "application/xml" if is_model else "application/json")
            self.send_header("dataserviceversion", "2.0")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield origin
        server.shutdown()
