"""Tables of shapes unlike the demo's, as files for the simulator's --data."""

import csv
import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

TABLE = "ZSHAPE"


@dataclass
class Column:
    ddic_type: str
    length: int
    value: Callable[[int], str]
    decimals: int = 0
    key: bool = False


def drawn(draw: Callable[[], str], distinct: int) -> Callable[[int], str]:
    values = [draw() for _ in range(distinct)]
    return lambda _: random.choice(values)


def number() -> Column:
    return Column("CHAR", 10, lambda row: f"{4_000_000_000 + row}", key=True)


def code(distinct: int = 40) -> Column:
    return Column("CHAR", 4, drawn(lambda: "".join(random.choices("ABCDEFGHKLMN0123", k=4)), distinct))


def partner() -> Column:
    return Column("CHAR", 10, drawn(lambda: f"{random.randrange(10**6):010}", 5_000))


def day() -> Column:
    return Column("DATS", 8, drawn(lambda: f"{date(2020, 1, 1) + timedelta(random.randrange(2_000)):%Y%m%d}", 2_000))


def amount() -> Column:
    return Column("DEC", 15, lambda _: f"{random.randrange(-(10**6), 10**8) / 100:.2f}", decimals=2)


def chinese() -> Column:
    words = drawn(lambda: "".join(chr(0x4E00 + random.randrange(3_000)) for _ in range(2)), 5_000)
    return Column("CHAR", 200, lambda row: "".join(words(row) for _ in range(random.randrange(20, 100))))


def seldom(column: Column, share: float) -> Column:
    value = column.value
    column.value = lambda row: value(row) if random.random() < share else ""
    return column


def mixed(count: int) -> list[Column]:
    kinds: list[Callable[[], Column]] = [code, code, partner, day, amount]
    return [kinds[place % len(kinds)]() for place in range(count)]


def long_key() -> list[Column]:
    def part(place: int) -> Column:
        return Column("CHAR", 18, lambda row: f"PART{place}-{row // 6 ** (7 - place) % 6:010}", key=True)

    return [part(place) for place in range(8)]


# The columns of each shape, and its rows at full size.
SHAPES: dict[str, tuple[Callable[[], list[Column]], int]] = {
    "3 columns": (lambda: [number(), day(), amount()], 2_000_000),
    "44 columns, dense": (lambda: [number(), *mixed(43)], 50_000),
    "440 columns, dense": (lambda: [number(), *mixed(439)], 50_000),
    "440 columns, sparse": (
        lambda: [number(), *(seldom(c, [1, 0.02, 0, 0, 0, 0, 0][n % 7]) for n, c in enumerate(mixed(439)))],
        100_000,
    ),
    "Long Chinese text": (lambda: [number(), chinese(), chinese()], 300_000),
    "Mostly decimals": (lambda: [number(), *(amount() for _ in range(40))], 200_000),
    "A key of 8 fields": (lambda: [*long_key(), *mixed(10)], 500_000),
}


def write(folder: Path, shape: str, rows: int) -> int:
    """Returns the number of columns."""
    random.seed(shape)
    columns = SHAPES[shape][0]()
    names = [f"F{place:03}" for place in range(len(columns))]
    with open(folder / f"{TABLE}.fields.csv", "w", newline="") as file:
        fields = [(n, "X" * c.key, c.ddic_type, c.length, c.decimals) for n, c in zip(names, columns)]
        csv.writer(file).writerows([("field", "key", "ddic_type", "length", "decimals"), *fields])
    with open(folder / f"{TABLE}.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(names)
        writer.writerows([column.value(row) for column in columns] for row in range(rows))
    return len(columns)
