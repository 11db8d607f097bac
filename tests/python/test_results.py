"""Results in the libraries that take them."""

from datetime import date
from pathlib import Path

import datafusion
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import spile


def test_every_library_gets_the_same_rows(sap):
    orders = sap.sql("SELECT * FROM sim.vbak WHERE erdat >= $since ORDER BY vbeln", since=date(2024, 1, 1))
    expected = orders.to_arrow()
    expected.validate(full=True)
    assert 0 < len(expected) < 300 and expected.schema == orders.schema
    assert expected.schema.field("vbeln").metadata[b"sap.key"] == b"true"
    assert pa.table(orders) == expected
    assert duckdb.sql("SELECT * FROM orders").fetchall() == [tuple(row.values()) for row in expected.to_pylist()]
    assert orders.to_polars().to_dicts() == pl.DataFrame(orders).to_dicts() == expected.to_pylist()
    frame = orders.to_pandas()
    assert list(frame.dtypes) == [pd.ArrowDtype(field.type) for field in expected.schema]
    assert frame.to_dict("records") == expected.to_pylist()


def test_a_column_has_the_type_that_holds_all_its_branches(sap):
    rows = sap.sql("SELECT 0 AS a, CASE WHEN false THEN 1 ELSE 0.5 END AS b UNION ALL SELECT 2.5, 1 ORDER BY a")
    assert rows.to_arrow().to_pydict() == {"a": [0, 2.5], "b": [0.5, 1]}
    sap.register("mixed", rows)
    assert sap.sql("SELECT sum(a) AS s FROM mixed").to_arrow().to_pydict() == {"s": [2.5]}


def test_a_result_is_lazy_and_cache_reads_sap_once(sim, sap):
    orders, start = sap.sql("SELECT vbeln FROM sim.vbak"), sim.count("rows_read")
    reader = pa.RecordBatchReader.from_stream(orders)
    assert sim.count("rows_read") == start
    assert len(reader.read_all()) == len(orders.to_arrow()) == 300
    assert orders.cache() is orders
    calls = sim.count("calls")
    sap.register("kept", orders)
    assert len(orders.to_pandas()) == len(pl.DataFrame(orders)) == orders.write_parquet("orders.parquet") == 300
    assert len(sap.sql("SELECT * FROM kept").to_arrow()) == 300 and "The first 10 rows" in repr(orders)
    assert sim.count("calls") == calls


def test_batches_cross_without_a_copy(sap):
    orders = sap.sql("SELECT vbeln FROM sim.vbak").cache()
    addresses = {orders.to_arrow()[0].chunk(0).buffers()[2].address, pa.table(orders)[0].chunk(0).buffers()[2].address}
    assert len(addresses) == 1


def test_a_stream_reads_only_a_little_ahead(start_sim):
    sim = start_sim("--scale=50000")
    orders = sim.connect(package_size=500_000).sql("SELECT vbeln FROM sim.vbak")
    with pa.RecordBatchReader.from_stream(orders) as reader:
        assert len(reader.read_next_batch()) > 0
    assert sim.count("rows_read") < 25_000


def test_a_stream_that_fails_says_why(sap):
    with pytest.raises(pa.ArrowException, match="Cannot cast string"):
        pa.table(sap.sql("SELECT CAST(ernam || $zero AS INT) AS n FROM sim.vbak", zero="\0"))


def test_odd_results_convert(sap):
    assert sap.sql("SELECT vbeln FROM sim.vbak WHERE false").to_pandas().shape == (0, 1)
    assert sap.sql("SELECT CAST(1 AS VARCHAR) AS text").to_pandas()["text"].str.len().tolist() == [1]
    joined = sap.sql("SELECT v.mandt, k.mandt FROM sim.vbak v JOIN sim.kna1 k ON v.kunnr = k.kunnr")
    joined.write_parquet("joined.parquet")
    assert joined.to_polars().columns == pq.read_schema("joined.parquet").names == ["mandt", "mandt_1"]


def test_statements_run_at_once_and_once_only(sim, sap):
    done = sap.sql("SET spile.converts_dates = false; COPY (SELECT erdat FROM sim.vbak) TO $to", to="dates/")
    assert pq.read_table("dates").schema.types == [pa.string()]
    assert done.to_arrow().to_pylist() == [{"count": 300}] and "300" in repr(done)
    assert "SapScanExec" in repr(sap.sql("EXPLAIN SELECT vbeln FROM sim.vbak"))
    assert repr(sap.sql("CREATE VIEW one AS SELECT 1")) == "Done."


def test_write_parquet_keeps_rows_order_and_what_was_there(sap):
    orders = sap.sql("SELECT vbeln, vkorg, netwr FROM sim.vbak ORDER BY vbeln DESC")
    assert orders.write_parquet(Path("orders.parquet"), compression="snappy") == 300
    assert pq.read_table("orders.parquet").to_pylist() == orders.to_arrow().to_pylist()
    assert pq.read_metadata("orders.parquet").row_group(0).column(0).compression == "SNAPPY"
    orders.write_parquet("lake/orders/", partition_by="VKORG")
    folders = {f"vkorg={vkorg}" for vkorg in orders.to_arrow()["vkorg"].to_pylist()}
    assert {path.name for path in Path("lake/orders").iterdir()} == folders
    with pytest.raises(spile.WriteError, match="empty"):
        orders.write_parquet("lake/orders/")
    assert len(pq.read_table("lake/orders")) == 300


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_data_frame_joins_to_sap_and_filters_it(start_sim, make):
    sim = start_sim("--scale=5000")
    sap = sim.connect()
    expected = sap.sql("SELECT vbeln, netwr FROM sim.vbak ORDER BY vbeln LIMIT 2").to_arrow()
    sap.register("Wanted", make({"vbeln": ["old"]}))
    sap.register("Wanted", make({"VBELN": expected["vbeln"].to_pylist()}))
    before = sim.count("rows_read")
    joined = sap.sql("SELECT v.vbeln, netwr FROM Wanted w JOIN sim.vbak v ON v.vbeln = w.vbeln ORDER BY 1")
    assert joined.to_arrow().to_pylist() == expected.to_pylist()
    assert sim.count("rows_read") - before == 2
    with pytest.raises(TypeError, match="a list is no data frame"):
        sap.register("wanted", [1])


def test_datafusion_pushes_columns_filters_and_limits_down(sim, sap):
    orders, context = sap.table("sim.vbak").to_arrow(), datafusion.SessionContext()
    context.register_table("vbak", sap.table("sim.vbak"))

    def read(query):
        before = sim.count("rows_read"), sim.count("cells_sent")
        rows = context.sql(query).to_arrow_table()
        return rows, sim.count("rows_read") - before[0], sim.count("cells_sent") - before[1]

    expected = orders.filter(pc.field("erdat") >= date(2025, 1, 1))["vbeln"].to_pylist()
    rows, selected, cells = read("SELECT vbeln FROM vbak WHERE erdat >= DATE '2025-01-01' ORDER BY vbeln")
    assert rows["vbeln"].to_pylist() == sorted(expected) and 0 < len(rows) < 300
    assert selected < 300 and cells <= 2 * selected
    rows, selected, _ = read("SELECT vbeln FROM vbak LIMIT 5")
    assert len(rows) == 5 and selected <= 6
    context.register_udf(datafusion.udf(pc.utf8_reverse, [pa.string()], pa.string(), "immutable", "backwards"))
    rows, _, _ = read(f"SELECT vbeln FROM vbak WHERE backwards(vbeln) = '{expected[0][::-1]}' AND upper(mandt) = '100'")
    assert rows["vbeln"].to_pylist() == expected[:1]


def test_a_notebook_shows_the_first_rows_escaped_and_fetches_no_more(sim, sap):
    sim.request("/sim/tables/VBAK", {"upsert": [{"VBELN": "0000000000", "BSTNK": "<script>&\x1b"}]})
    orders, before = sap.sql('SELECT vbeln, bstnk, 1 AS "<b>" FROM sim.vbak'), sim.count("rows_read")
    html, text = orders._repr_html_(), repr(orders)
    assert "<td>&lt;script&gt;&amp;" in html and "&lt;b&gt;</th>" in html and "<script" not in html
    assert html.count("<tr>") == 11 and "The first 10 rows" in html
    assert "<script>&\\u{1b}" in text
    assert sim.count("rows_read") - before <= 12
