"""Checks the files that parquet.rs writes against values worked out here."""

import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

EPOCH = datetime.fromisoformat("1970-01-01")
# Name: Arrow type, DuckDB type, the value in row n.
COLUMNS = {
    "key": (pa.string(), "VARCHAR", lambda n: f"{n:010}"),
    "name": (pa.string_view(), "VARCHAR", lambda n: "Müller" * (n % 5) if n % 7 else None),
    "blank": (pa.string(), "VARCHAR", lambda n: ""),
    "nothing": (pa.string(), "VARCHAR", lambda n: None),
    "day": (pa.date32(), "DATE", lambda n: date(2024, 1, 1) + timedelta(n // 100)),
    "clock": (pa.time32("ms"), "TIME", lambda n: time(n // 3600, n // 60 % 60, n % 60)),
    "small": (pa.int16(), "SMALLINT", lambda n: n % 256),
    "rate": (pa.decimal128(5, 2), "DECIMAL(5,2)", lambda n: Decimal(n % 3 - 1) / 100),
    "amount": (pa.decimal128(15, 2), "DECIMAL(15,2)", lambda n: (n - 15000) * Decimal("1.01")),
    "wide": (pa.decimal128(23, 2), "DECIMAL(23,2)", lambda n: Decimal((n - 15000) * 10**16)),
    "ratio": (pa.float64(), "DOUBLE", lambda n: (n - 15000) / 4),
    "guid": (pa.binary(16), "BLOB", lambda n: n.to_bytes(16)),
    "stamp": (pa.timestamp("us"), "TIMESTAMP", lambda n: EPOCH + timedelta(microseconds=n)),
}

for path in sys.argv[1:]:
    table = pq.read_table(path)
    (fragment,) = ds.dataset(path).get_fragments()
    assert table.column_names == list(COLUMNS)
    for name, (arrow_type, duck_type, value) in COLUMNS.items():
        expected = [value(n) for n in range(30000)]
        assert table[name].type == arrow_type, name
        assert table[name].to_pylist() == expected, name
        column = duckdb.read_parquet(path).select(f'"{name}"')
        assert str(column.types[0]) == duck_type, name
        assert [row[0] for row in column.fetchall()] == expected, name

        # The first and last row of each row group: wrong bounds would lose them.
        for n in (0, 11999, 12000, 23999, 24000, 29999):
            query = f'SELECT count(*) FROM read_parquet(?) WHERE "{name}" IS NOT DISTINCT FROM ?'
            assert duckdb.execute(query, [path, value(n)]).fetchall() == [(expected.count(value(n)),)], name
            if name in ("key", "day", "clock", "amount", "wide", "ratio", "guid", "stamp"):
                kept = fragment.subset(ds.field(name) == pa.scalar(value(n), arrow_type))
                assert [group.id for group in kept.row_groups] == [n // 12000], name
