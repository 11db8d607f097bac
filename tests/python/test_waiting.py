"""Ctrl-C, threads and progress."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

INTERRUPTED = """
import sys, pyarrow, polars, spile
sap = spile.connect(sys.argv[1])
orders = sap.sql(sys.argv[2])
try:
    print("reading", flush=True)
    try:
        eval(sys.argv[3])
    finally:
        print(end="")
except KeyboardInterrupt:
    print("interrupted", flush=True)
    input()
    print(sap.sql("SELECT vbeln FROM sim.vbak LIMIT 3").to_arrow().num_rows)
"""
ORDERS = "SELECT vbeln FROM sim.vbak"
ENDLESS = "SELECT sum(a.value * b.value) FROM range(1000000) a, range(1000000) b"


@pytest.mark.parametrize(
    ("query", "read"),
    [
        (ORDERS, "orders.to_arrow()"),
        (ORDERS, "pyarrow.table(orders)"),
        (ORDERS, "polars.DataFrame(orders)"),
        (ORDERS, "orders.write_parquet('orders/')"),
        (ENDLESS, "orders.to_arrow()"),
    ],
)
def test_ctrl_c_stops_the_read_and_leaves_the_connection_usable(start_sim, query, read):
    sim = start_sim("--scale=10000000", "--latency-ms=50")
    command = [sys.executable, "-c", INTERRUPTED, sim.config, query, read]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "reading\n"
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "interrupted\n"
        calls = sim.count("calls")
        time.sleep(0.5)
        assert sim.count("calls") == calls
        assert process.communicate("\n")[0] == "3\n"
    assert list(Path().iterdir()) == []


def test_other_threads_run_while_one_reads(start_sim):
    sim = start_sim("--scale=10", "--latency-ms=300")
    orders = sim.connect().sql(ORDERS)
    with ThreadPoolExecutor(4) as pool:
        reads, turns = [pool.submit(orders.to_arrow) for _ in range(4)], 0
        while not any(read.done() for read in reads):
            time.sleep(0.001)
            turns += 1
    assert turns > 20 and [len(read.result()) for read in reads] == [10] * 4


def test_a_long_read_shows_progress_only_to_someone_who_watches(start_sim, capsys):
    sim = start_sim("--scale=3000", "--latency-ms=200")
    for progress in [None, True]:
        orders = sim.connect(progress=progress, package_size=500_000, max_connections=1).sql(ORDERS)
        assert len(orders.to_arrow()) == 3000
        shown = capsys.readouterr().err
        assert "of 3,000 rows read" in shown and shown.endswith(" \r") if progress else shown == ""
