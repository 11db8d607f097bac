"""`spark.read.format("spile")`. Spark finds a data source by the names of this package and of its class."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from datetime import date
from decimal import Decimal
from typing import Any

import pyarrow as pa
from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType
from spile import ConfigError
from spile._native import TableRead

SECRETS = ("password", "oauth_client_secret", "oauth_refresh_token")
MOST_CONNECTIONS = 64


class Options:
    """A read's options. They go to every executor, so they hold no secret."""

    def __init__(self, given: Mapping[str, str]) -> None:
        rest = {key.lower(): value for key, value in given.items()}
        for key in rest.keys() & SECRETS:
            raise ConfigError(f"Spark keeps options in its plans and logs; give {key}_env or {key}_file, not {key}")
        if any(mark in rest.get("saprouter", "").upper() for mark in ("/W/", "/P/")):
            raise ConfigError("Spark keeps options in its plans and logs; put a route with a password in spile.toml")
        self.table = rest.pop("table", "") or rest.pop("path", "")
        if not self.table:
            raise ConfigError('name the table, as in .load("demo.vbak")')
        self.env = rest.pop("env", None)
        self.condition = rest.pop("where", "")
        self.columns = rest.pop("columns", "").replace(",", " ").split()
        self.pushes_filters = {"true": True, "false": False}.get(rest.pop("push_filters", "false").lower())
        if self.pushes_filters is None:
            raise ConfigError("push_filters takes true or false")
        connections = rest.pop("max_connections", None)
        if connections is not None and not (connections.isdecimal() and 1 <= int(connections) <= MOST_CONNECTIONS):
            raise ConfigError(f"max_connections takes a whole number from 1 to {MOST_CONNECTIONS}")
        self.connections = int(connections) if connections else None
        self.config = rest.pop("config", None)
        self.settings = rest

    def open(self, columns: list[str], share: str | None = None) -> closing[TableRead]:
        return closing(TableRead(self.table, self.config, self.env, self.settings, columns, self.condition, share))


class DefaultSource(DataSource):
    """An SAP table or view."""

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self.parsed = Options(options)

    @classmethod
    def name(cls) -> str:
        return "spile"

    def schema(self) -> StructType:
        with self.parsed.open(self.parsed.columns) as read:
            return spark_schema(read)

    def reader(self, schema: StructType) -> DataSourceReader:
        return (FilteredReader if self.parsed.pushes_filters else Reader)(self.parsed, schema)


class Reader(DataSourceReader):
    def __init__(self, options: Options, schema: StructType) -> None:
        self.options, self.schema = options, schema
        self.filters: list[tuple[str, str, list[str], bool]] = []

    def partitions(self) -> list[InputPartition]:
        """No more partitions than connections, so the bound holds however many tasks Spark runs at a time."""
        with self.options.open(self.schema.names) as read:
            for given, own in zip(self.schema, spark_schema(read)):
                if given.dataType != own.dataType:
                    raise ConfigError(f"{own.name} is {own.dataType.simpleString()}; read it so, and cast it in Spark")
            return [InputPartition(share) for share in read.shares(self.filters, self.options.connections)]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        """Keeps nothing between tries, so a retried task reads the same key ranges from their start."""
        schema = to_arrow_schema(self.schema, timezone="UTC")
        with (
            self.options.open(self.schema.names, partition.value) as read,
            pa.RecordBatchReader.from_stream(read) as rows,
        ):
            for batch in rows:
                yield pa.RecordBatch.from_arrays([for_spark(column) for column in batch.columns], schema=schema)


class FilteredReader(Reader):
    """Not the default: Spark gives every query on a DataFrame the reader that its last pushed filters made."""

    def pushFilters(self, filters: list[Any]) -> Iterable[Any]:
        for whole in filters:
            test = getattr(whole, "child", whole)
            values = getattr(test, "value", ())
            values = values if isinstance(values, tuple | list) else [values]
            if hasattr(test, "attribute") and all(isinstance(value, str | int | Decimal | date) for value in values):
                texts = [format(value, "f") if isinstance(value, Decimal) else str(value) for value in values]
                self.filters.append((test.attribute[0], type(test).__name__, texts, test is not whole))
        return filters  # SAP returns a superset, so Spark applies them all again.


def for_spark(column: pa.Array) -> pa.Array:
    """Spark has no time of day, and no bytes of a fixed length."""
    if pa.types.is_time(column.type):
        return column.cast(pa.time32("s")).cast(pa.string())
    return column.cast(pa.binary()) if pa.types.is_fixed_size_binary(column.type) else column


def spark_schema(read: TableRead) -> StructType:
    fields = pa.schema(read)
    schema = from_arrow_schema(pa.schema((field.name, for_spark(pa.nulls(0, field.type)).type) for field in fields))
    for column, field in zip(schema, fields):
        column.metadata = {"comment": field.metadata.get(b"sap.text", b"").decode()}
    return schema
