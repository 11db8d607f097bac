"""Connecting, parameters, errors and the command."""

import csv
import io
import multiprocessing
import pickle
import socket
import subprocess
import sys
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import spile


def value(result):
    return result.to_arrow()[0][0].as_py()


def test_demo_is_there_without_any_file():
    assert value(spile.connect().sql("SELECT count(*) FROM demo.vbak")) == 2000


def test_systems_come_from_the_default_file_a_path_an_environment_or_keywords(sim):
    Path("spile.toml").write_text(sim.config.read_text() + "[env.text]\nsystems.sim.converts_dates = false\n")
    for sap in [spile.connect(), spile.connect(sim.config), spile.connect(str(sim.config)), sim.connect()]:
        assert value(sap.sql("SELECT count(*) FROM sim.vbak")) == 300
    assert spile.connect(env="text").table("sim.vbak").schema.field("erdat").type == pa.string()
    sap = spile.connect(**sim.settings, min_date_replacement=date(1900, 1, 1), pushdown=False, lang=None)
    assert value(sap.sql("SELECT min(aedat) FROM erp.vbak")) == date(1900, 1, 1)
    assert repr(sap) == "<spile.Connection to demo, erp>"


def test_wrong_settings_are_refused_by_name(sim):
    with pytest.raises(spile.ConfigError, match="did you mean password"):
        spile.connect(ashost="127.0.0.1", passwd="x")
    with pytest.raises(spile.ConfigError, match="cannot read .*missing.toml"):
        spile.connect("missing.toml")
    with pytest.raises(spile.ConfigError, match="either settings, or config"):
        spile.connect(sim.config, client="200")
    with pytest.raises(TypeError, match="password must be a str"):
        sim.connect(password=b"hunter2")


def test_a_refused_password_is_sent_once_and_shown_nowhere(sim):
    sap = sim.connect(password='wr"ong\\secret')
    for _ in range(2):
        with pytest.raises(spile.LogonError) as raised:
            sap.table("sim.vbak")
    assert "secret" not in f"{raised.value!r} {sap!r}"
    assert sim.count("logons") == 1
    assert type(pickle.loads(pickle.dumps(raised.value))) is spile.LogonError


def test_http_failures_have_the_same_types(sim):
    with pytest.raises(spile.LogonError):
        sim.connect(password="hunter2").sql("SELECT * FROM sap_odata('sim', 'ZSALES_SRV', 'Orders')")
    with socket.socket() as unused, pytest.raises(spile.ConnectError):
        unused.bind(("127.0.0.1", 0))
        sim.connect(port=unused.getsockname()[1]).table("sim.vbak")


def test_each_failure_has_its_type(start_sim):
    sap = start_sim("--scale=300", "--deny-table=KNA1").connect(invalid_date_replacement="error")
    for query, error, words in [
        ("SELEC 1", spile.QueryError, "SQL syntax"),
        ("SELECT 1" + " + 1" * 5000, spile.QueryError, "over 1000 operators"),
        ("", spile.QueryError, "no SQL"),
        ("SELECT vbelm FROM sim.vbak", spile.QueryError, "did you mean vbeln"),
        ("SELECT * FROM sim.nothing", spile.QueryError, "no table or view NOTHING"),
        ("SELECT $missing", spile.QueryError, "add the argument missing="),
        ("SELECT CAST(ernam AS INT) FROM sim.vbak", spile.QueryError, "Cannot cast"),
        ("SELECT kunnr FROM sim.kna1", spile.AuthorizationError, "S_TABU_NAM"),
        ("SELECT * FROM sim.vbak", spile.DataError, "VBAK"),
    ]:
        with pytest.raises(error, match=words):
            sap.sql(query).to_polars()
    with pytest.raises(spile.ConfigError, match="there is no system qa"):
        sap.table("qa.vbak")
    with pytest.raises(spile.QueryError, match="name the system too"):
        sap.describe("vbak")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        *((same, same) for same in ["it's; -- $x \\", "", 7, -7, 2**63, True, None, b"\0\xff", Decimal("-12.50")]),
        *((same, same) for same in [date(2024, 2, 29), time(23, 59, 1), datetime(2024, 1, 2, 3, 4, 5, 6)]),
        (1.19, Decimal("1.19")),
        (1e300, 1e300),
        (float("-inf"), float("-inf")),
        (Decimal("1E+3"), 1000),
        (np.int64(5), 5),
        (np.float32(0.1), Decimal("0.1")),
        (np.bool_(False), False),
        (np.datetime64("2024-03-01T00:00:00.000001000"), datetime(2024, 3, 1, 0, 0, 0, 1)),
        (pa.scalar("a"), "a"),
        (pd.NA, None),
        (datetime(2024, 1, 1, 2, tzinfo=timezone(timedelta(hours=2))), datetime(2024, 1, 1)),
        (datetime(9999, 12, 31), datetime(9999, 12, 31)),
    ],
)
def test_a_parameter_keeps_its_value(given, expected):
    assert value(spile.connect().sql("SELECT $query", query=given)) == expected


def test_a_list_parameter_goes_to_sap(sim, sap):
    keys = sap.sql("SELECT vbeln FROM sim.vbak LIMIT $n", n=3).to_pandas()["vbeln"]
    for given in [list(keys), set(keys), keys, pl.Series(list(keys)), pa.array(keys)]:
        for place in ["$keys", "($keys)"]:
            before = sim.count("rows_read")
            assert value(sap.sql(f"SELECT count(*) FROM sim.vbak WHERE vbeln IN {place}", keys=given)) == 3
            assert sim.count("rows_read") - before == 3
    assert value(sap.sql("SELECT count(*) FROM sim.vbak WHERE vbeln IN $keys", keys=[])) == 0
    assert value(sap.sql("SELECT count(*) FROM sim.vbak WHERE vbeln NOT IN $keys", keys=[])) == 300
    for wrong in [{"a": 1}, keys.to_frame(), [[1]], object()]:
        with pytest.raises(TypeError, match="the parameter keys holds a"):
            sap.sql("SELECT 1 IN $keys", keys=wrong)


def test_a_filter_that_cannot_match_warns_at_the_callers_line(sap):
    with pytest.warns(spile.Notice, match="(?i)kunnr") as notices:
        sap.sql("SELECT vbeln FROM sim.vbak WHERE kunnr = '1'").to_arrow()
    assert notices[0].filename == __file__


def test_tables_and_fields_are_listed_whole(sap):
    assert "vbak" in sap.tables("sim", "*sales*").to_arrow()["name"].to_pylist()
    fields = sap.describe("SIM.VBAK")
    assert fields.to_arrow()["name"].to_pylist() == sap.table("sim.vbak").columns
    assert repr(fields).endswith("129 rows")


def test_the_command_prints_the_rows_that_the_module_gives(sim, sap):
    query = "SELECT vbeln, erdat, netwr FROM sim.vbak ORDER BY vbeln"
    command = [sys.executable, "-m", "spile", "--config", sim.config, "sql", "--format=csv"]
    printed = subprocess.run([*command, query], capture_output=True, text=True, check=True).stdout
    rows = [{name: str(cell) for name, cell in row.items()} for row in sap.sql(query).to_arrow().to_pylist()]
    assert list(csv.DictReader(io.StringIO(printed))) == rows
    assert subprocess.run([*command, "SELEC"], capture_output=True, check=False).returncode == 1
    assert subprocess.run([*command, "--nothing"], capture_output=True, check=False).returncode == 2


def test_importing_loads_no_data_frame_library():
    script = "import spile, sys; print({'pyarrow', 'pandas', 'polars', 'numpy', 'IPython'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_missing_library_is_named_before_sap_is_read(sim, sap, monkeypatch):
    orders, before = sap.table("sim.vbak"), sim.count("calls")
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(ImportError, match="pip install polars"):
        orders.to_polars()
    assert sim.count("calls") == before


def count_orders():
    return value(spile.connect().sql("SELECT count(*) FROM demo.vbak"))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_gets_an_error_and_does_not_hang():
    assert count_orders() == 2000
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(spile.Error, match="spawn"):
        pool.apply_async(count_orders).get(60)
