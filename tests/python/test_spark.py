"""The data source on real Spark, with two executor processes on loopback."""

import json
import os
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyspark
import pytest
import spile
from deltalake import DeltaTable
from pyspark import TaskContext
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.functions import col
from pyspark_spile import DefaultSource, Reader

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    return tmp_path_factory.mktemp("events")


@pytest.fixture(scope="module")
def spark(events, tmp_path_factory):
    home = tmp_path_factory.mktemp("spark")
    # The workers of a local cluster keep their files under SPARK_HOME.
    for part in Path(pyspark.__file__).parent.iterdir():
        (home / part.name).symlink_to(part)
    (home / "RELEASE").touch()
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": quick_start,
        "spark.executor.extraJavaOptions": quick_start,
        "spark.master.rest.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "180s",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": str(events),
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
        "spark.sql.warehouse.dir": str(home / "warehouse"),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.python.filterPushdown.enabled": "true",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in ["SPARK_LOCAL_IP", "SPARK_LOCAL_HOSTNAME"]:
            patch.setenv(name, "127.0.0.1")
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.chdir(home)
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session


def load(spark, sim, table, source="spile", **options):
    return spark.read.format(source).options(config=str(sim.config), **options).load(f"sim.{table}")


def rows(table):
    """In key order, and with times of day as Spark has them."""
    for place, field in enumerate(table.schema):
        if pa.types.is_time(field.type):
            table = table.set_column(place, field.name, pc.strftime(table[place].cast(pa.time32("s")), "%H:%M:%S"))
    return table.sort_by("vbeln").to_pylist()


def logged(events):
    return "".join(path.read_text() for path in events.glob("app-*"))


def test_two_executors_read_what_one_process_reads_on_bounded_connections(spark, start_sim, events):
    sim = start_sim("--scale=2500")
    expected = sim.connect().table("sim.vbak").to_arrow()
    orders = load(spark, sim, "vbak", max_connections=3)
    assert orders.rdd.getNumPartitions() == 3
    logons, earlier = sim.count("logons"), len(logged(events))
    assert rows(orders.toArrow()) == rows(expected)
    assert sim.count("logons") - logons == 3
    assert dict(orders.select("netwr", "erdat").dtypes) == {"netwr": "decimal(15,2)", "erdat": "date"}
    assert orders.schema["vbeln"].metadata["comment"] == expected.schema.field("vbeln").metadata[b"sap.text"].decode()
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    tasks = [json.loads(line) for line in logged(events)[earlier:].splitlines() if '"SparkListenerTaskEnd"' in line]
    assert {task["Task Info"]["Executor ID"] for task in tasks} == {"0", "1"}


def test_filters_go_to_sap(spark, start_sim):
    sim = start_sim("--scale=2500")
    columns, since = "vbeln, erdat, aedat, netwr, vkorg", date(2025, 6, 1)
    whole = sim.connect().sql(f"SELECT {columns} FROM sim.vbak").to_arrow()
    recent = whole.filter(pc.field("erdat") >= since)
    unchanged = (col("aedat") == date(1970, 1, 1)) & (col("netwr") > 100) & col("vbeln").startswith("00000")
    narrowed = recent.filter((pc.field("aedat") == date(1970, 1, 1)) & (pc.field("netwr") > Decimal("100.00")))
    pushed = load(spark, sim, "vbak", columns=columns, push_filters=True, max_connections=1)
    for orders, expected in [
        (load(spark, sim, "vbak", columns=columns, where="ERDAT GE '20250601'", max_connections=1), recent),
        (pushed.filter(unchanged & (col("erdat") >= since) & ~col("vkorg").isin("x", "it's")), narrowed),
    ]:
        before = sim.count("rows_read")
        assert rows(orders.toArrow()) == rows(expected)
        assert 0 < len(expected) <= sim.count("rows_read") - before < len(whole) / 2


def test_one_querys_filter_does_not_reach_another_on_the_same_frame(spark, sim):
    orders = load(spark, sim, "vbak", columns="vbeln")
    assert orders.union(orders.filter("vbeln = '0000010000'")).count() == 301


def test_a_retried_task_yields_its_rows_once(spark, start_sim, tmp_path):
    class FailsOnce(Reader):
        def read(self, partition):
            for batch in super().read(partition):
                yield batch
                if (task := TaskContext.get()).attemptNumber() == 0:
                    (tmp_path / f"failed-{task.partitionId()}").touch()
                    os._exit(1)

    class Failing(DefaultSource):
        @classmethod
        def name(cls):
            return "failing"

        def reader(self, schema):
            return FailsOnce(self.parsed, schema)

    spark.dataSource.register(Failing)
    sim = start_sim("--scale=2500")
    orders = load(spark, sim, "vbak", "failing", columns="vbeln", max_connections=2, package_size=500_000)
    assert rows(orders.toArrow()) == rows(sim.connect().sql("SELECT vbeln FROM sim.vbak").to_arrow())
    assert len(list(tmp_path.glob("failed-*"))) == 2


def test_passwords_stay_out_of_plans_and_logs(spark, sim, events, capfd):
    settings = {key: value for key, value in sim.settings.items() if key != "password"}
    with pytest.raises(PySparkException, match="give password_env or password_file") as raised:
        spark.read.format("spile").options(**settings, password="hunter2").load("erp.vbak")
    Path("password").write_text(sim.settings["password"] + "\n")
    orders = spark.read.format("spile").options(**settings, password_file=os.path.abspath("password")).load("erp.t001")
    assert orders.count() == len(sim.connect().table("sim.t001").to_arrow())
    orders.explain(extended=True)
    shown = str(raised.value) + "".join(capfd.readouterr()) + logged(events)
    assert "BatchScan spile" in shown and "hunter2" not in shown and sim.settings["password"] not in shown


@pytest.mark.parametrize("form", ["parquet", "delta"])
def test_spark_reads_a_jobs_files_with_their_types(spark, sim, form):
    """Spark's Delta Lake reader is on Maven alone, so delta-rs lists the table's files."""
    job = f'[jobs.orders]\nsystem = "sim"\ntable = "VBAK"\nto = "orders"\nformat = "{form}"\n'
    Path("spile.toml").write_text(sim.config.read_text() + job)
    sap = spile.connect()
    sap.run("orders")
    files = DeltaTable("orders").file_uris() if form == "delta" else [os.path.abspath("orders")]
    orders = spark.read.parquet(*files)
    types = dict(orders.dtypes)
    assert [types[name] for name in ["vbeln", "erdat", "netwr"]] == ["string", "date", "decimal(15,2)"]
    expected = sap.table("sim.vbak").to_arrow()
    if form == "parquet":
        numbered = [
            (name, pa.int32() if pa.types.is_time(kind) else kind)
            for name, kind in zip(expected.schema.names, expected.schema.types)
        ]
        expected = expected.cast(pa.schema(numbered))
    assert rows(orders.toArrow()) == rows(expected)


def test_spark_reads_other_types_beside_a_time_of_day(spark):
    moment = datetime(2024, 1, 2, 3, 4, 5, 6, UTC)
    same = {
        "flag": True,
        "count": 2**40,
        "ratio": 0.5,
        "raw": b"\1",
        "at": moment,
        "local": moment.replace(tzinfo=None),
    }
    same |= {"nested": {"names": ["a"]}}
    sap = spile.connect()
    sap.register("mixed", pa.Table.from_pylist([same | {"time": time(0, 0, 1)}]))
    sap.sql("SELECT * FROM mixed").write_parquet("mixed.parquet")
    assert spark.read.parquet(os.path.abspath("mixed.parquet")).toArrow().to_pylist() == [same | {"time": 1_000_000}]
