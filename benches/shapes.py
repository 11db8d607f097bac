"""Tables of shapes unlike the demo's, as files for the simulator's --data."""

import csv
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from harness import ROOT
from numpy.random import Generator

TABLE = "ZSHAPE"

# From a source of chance and a number of rows to as many stored values.
type Values = Callable[[Generator, int], pa.Array]


@dataclass
class Column:
    ddic_type: str
    length: int
    values: Values
    decimals: int = 0
    key: bool = False


def digits(numbers: np.ndarray, width: int) -> pa.Array:
    return pc.utf8_lpad(pa.array(numbers).cast(pa.string()), width, "0")


def joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def drawn(values: Values, distinct: int) -> Values:
    return lambda chance, rows: values(chance, distinct).take(chance.integers(distinct, size=rows))


def words(letters: str, length: int) -> Values:
    return lambda chance, rows: pa.array(chance.choice(list(letters), rows * length).view(f"U{length}").tolist())


def number() -> Column:
    return Column("CHAR", 10, lambda _, rows: digits(4_000_000_000 + np.arange(rows), 10), key=True)


def code() -> Column:
    return Column("CHAR", 4, drawn(words("ABCDEFGHKLMN0123", 4), 40))


def partner() -> Column:
    return Column("CHAR", 10, drawn(lambda chance, rows: digits(chance.integers(10**6, size=rows), 10), 5_000))


DAYS = [f"{date(2020, 1, 1) + timedelta(days):%Y%m%d}" for days in range(2_000)]


def day() -> Column:
    return Column("DATS", 8, drawn(lambda _, __: pa.array(DAYS), len(DAYS)))


def amount() -> Column:
    def values(chance: Generator, rows: int) -> pa.Array:
        cents = chance.integers(-(10**6), 10**8, rows)
        return joined(pc.if_else(cents < 0, "-", ""), digits(abs(cents) // 100, 1), ".", digits(abs(cents) % 100, 2))

    return Column("DEC", 15, values, decimals=2)


def chinese() -> Column:
    def values(chance: Generator, rows: int) -> pa.Array:
        ends = np.cumulative_sum(chance.integers(20, 100, rows), include_initial=True)
        vocabulary = words("".join(map(chr, range(0x4E00, 0x4E00 + 3_000))), 2)
        return pc.binary_join(pa.ListArray.from_arrays(ends, drawn(vocabulary, 5_000)(chance, int(ends[-1]))), "")

    return Column("CHAR", 200, values)


def seldom(column: Column, share: float) -> Column:
    def values(chance: Generator, rows: int) -> pa.Array:
        return pc.if_else(chance.random(rows) < share, column.values(chance, rows), "")

    return replace(column, values=values)


def mixed(count: int) -> list[Column]:
    kinds = [code, code, partner, day, amount]
    return [kinds[place % len(kinds)]() for place in range(count)]


def key_part(place: int) -> Column:
    def values(_: Generator, rows: int) -> pa.Array:
        # The first part takes what the seven others, of six values each, leave over.
        counted = np.arange(rows) // 6 ** (7 - place)
        return joined(f"PART{place}-", digits(counted % 6 if place else counted, 10))

    return Column("CHAR", 18, values, key=True)


@dataclass
class Shape:
    title: str
    columns: list[Column]
    large_rows: int

    @property
    def names(self) -> list[str]:
        return [f"F{place:03}" for place in range(len(self.columns))]


SPARSE = [seldom(column, [1, 0.02, 0, 0, 0, 0, 0][place % 7]) for place, column in enumerate(mixed(439))]
SHAPES = {
    "narrow": Shape("3 columns", [number(), day(), amount()], 400_000),
    "medium": Shape("44 columns, dense", [number(), *mixed(43)], 10_000),
    "dense": Shape("440 columns, dense", [number(), *mixed(439)], 10_000),
    "sparse": Shape("440 columns, sparse", [number(), *SPARSE], 20_000),
    "chinese": Shape("Long Chinese text", [number(), chinese(), chinese()], 60_000),
    "decimals": Shape("Mostly decimals", [number(), *(amount() for _ in range(40))], 40_000),
    "key": Shape("A key of 8 fields", [*map(key_part, range(8)), *mixed(10)], 100_000),
}


def write(folder: Path, shape: Shape, rows: int) -> None:
    with open(folder / f"{TABLE}.fields.csv", "w", newline="") as file:
        fields = [(n, "X" * c.key, c.ddic_type, c.length, c.decimals) for n, c in zip(shape.names, shape.columns)]
        csv.writer(file).writerows([("field", "key", "ddic_type", "length", "decimals"), *fields])
    chance = np.random.default_rng(1)
    table = pa.table([column.values(chance, rows) for column in shape.columns], names=shape.names)
    pyarrow.csv.write_csv(table, folder / f"{TABLE}.csv", pyarrow.csv.WriteOptions(quoting_style="none"))


def folder_of(name: str, rows: int) -> Path:
    """The files of a shape. They are kept under target/, and made again when this file changes."""
    folder = ROOT / "target/shapes" / f"{name}-{rows}-{zlib.crc32(Path(__file__).read_bytes()):08x}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
        write(unfinished, SHAPES[name], rows)
        unfinished.rename(folder)
    return folder
