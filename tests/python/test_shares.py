"""How the Spark driver cuts a table. These tests need no Spark."""

import pyarrow as pa
import pytest
import spile
from spile._native import TableRead


def open_read(sim, table, columns, share=None):
    return TableRead(f"sim.{table}", str(sim.config), None, {}, columns, "", share)


@pytest.mark.parametrize(
    ("table", "key", "options", "most_uneven"),
    [
        ("vbak", ["vbeln"], ["--scale=30000"], 1.5),
        ("vbak", ["vbeln"], ["--scale=30000", "--skewed-keys"], 2),
        ("vbak", ["vbeln"], ["--scale=10000", "--generation=1"], 1.5),
        ("vbak", ["vbeln"], ["--scale=10000", "--generation=1", "--clustered-subsets"], 2.5),
        ("bseg", ["bukrs", "belnr", "gjahr", "buzei"], ["--scale=8000"], 2),
        ("mara", ["matnr"], ["--scale=50000", "--linguistic-collation"], 2),
    ],
)
def test_shares_hold_each_row_once_and_are_about_even(start_sim, table, key, options, most_uneven):
    sim = start_sim(*options)
    shares = [pa.table(open_read(sim, table, key, share)) for share in open_read(sim, table, key).shares([], 4)]
    whole, order = pa.table(open_read(sim, table, key)), [(name, "ascending") for name in key]
    assert pa.concat_tables(shares).sort_by(order) == whole.sort_by(order)
    sizes = [len(share) for share in shares]
    assert len(sizes) == 4 and max(sizes) <= most_uneven * len(whole) / 4, sizes


def test_the_driver_reads_a_small_part_of_a_big_table(start_sim):
    sim = start_sim("--scale=100000000")
    assert len(open_read(sim, "vbak", []).shares([], 4)) == 4
    assert sim.count("rows_read") < 150_000


def test_an_executor_does_not_try_another_password_than_the_drivers(sim):
    [share] = open_read(sim, "vbak", []).shares([], 4)
    logons = sim.count("logons")
    sim.config.write_text(sim.config.read_text().replace(sim.settings["password"], "first-secret"))
    with pytest.raises(spile.ConfigError, match="another password"):
        open_read(sim, "vbak", [], share)
    assert sim.count("logons") == logons
