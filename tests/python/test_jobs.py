"""Jobs, run from Python."""

import os
from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import spile
from deltalake import DeltaTable

JOBS = """
[defaults]
system = "sim"

[jobs.orders]
table = "VBAK"
columns = ["VBELN", "ERDAT", "BSTNK"]
where = "ERDAT GE @LastDate"
to = "lake/orders"

[jobs.listed]
table = "VBAK"
where = "BSTNK IN @Numbers"
to = "lake/listed"
"""


@pytest.fixture
def sap(sim):
    Path("spile.toml").write_text(sim.config.read_text() + JOBS)
    return spile.connect()


def test_a_job_lands_its_rows_and_is_then_a_table(sap, tmp_path):
    expected = len(sap.table("sim.vbak").to_arrow().filter(pc.field("erdat") >= date(2025, 1, 1)))
    assert sap.run("orders", params={"LastDate": "20250101"}, dry_run=True)[0]["status"] == "dry_run"
    with pytest.raises(spile.JobError, match="holds no table yet"):
        sap.table("lake.orders")
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    [outcome] = sap.run("orders", params={"LastDate": "20250101"})
    assert (outcome["job"], outcome["status"], outcome["inserted"]) == ("orders", "ok", expected)
    for day in [date(2025, 1, 1), pd.Timestamp("2025-01-01"), 20250101]:
        assert sap.run("ord*", params={"LastDate": day})[0]["unchanged"] == expected
    assert len(pq.read_table(DeltaTable(tmp_path / "lake/orders").file_uris())) == expected
    assert len(sap.table("lake.orders").to_pandas()) == expected


def test_lists_and_overrides_stay_values(sim, sap):
    odd = "a, \"b' c"
    sim.request("/sim/tables/VBAK", {"upsert": [{"VBELN": "0000000001", "BSTNK": odd}, {"VBELN": "2", "BSTNK": "a"}]})
    overrides = {"to": Path("plain"), "write": "replace", "columns": ["VBELN", "BSTNK"], "converts_dates": False}
    sap.run("listed", params={"Numbers": [odd, "none"]}, set=overrides)
    assert pq.read_table("plain").to_pylist() == [{"vbeln": "0000000001", "bstnk": odd}]
    with pytest.raises(ValueError, match="LastDate is None"):
        sap.run("orders", params={"LastDate": None})


def test_a_failed_job_raises_once_the_others_have_run(start_sim):
    others = '[jobs.a]\ntable = "KNA1"\nto = "a"\n[jobs.b]\ntable = "T001"\nto = "b"\n'
    Path("spile.toml").write_text(start_sim("--deny-table=KNA1").config.read_text() + JOBS + others)
    with pytest.raises(spile.JobError, match="a: user DEMO may not read KNA1") as raised:
        spile.connect().run("a", "b")
    assert {outcome["job"]: outcome["status"] for outcome in raised.value.outcomes} == {"a": "failed", "b": "ok"}
    assert isinstance(raised.value.__cause__, spile.AuthorizationError)
    with pytest.raises(spile.ConfigError, match="LastDate"):
        spile.connect().run("orders")
