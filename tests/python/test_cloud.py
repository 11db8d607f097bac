"""A result written to S3, as MinIO serves it on loopback."""

import os
import socket
import subprocess
import time
from pathlib import Path

import pyarrow.fs
import pyarrow.parquet as pq
import pytest

MINIO = Path(__file__).parents[2] / ".emulators/minio/bin/minio"
USER, KEY = "tester", "tester-key"


@pytest.fixture
def s3(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    ours = {"ENDPOINT_URL": f"http://{address}", "ACCESS_KEY_ID": USER, "SECRET_ACCESS_KEY": KEY, "REGION": "us-east-1"}
    for name, value in (ours | {"EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("HOME", str(tmp_path))
    settings = {"UPDATE": "off", "BROWSER": "off", "CALLHOME_ENABLE": "off", "ROOT_USER": USER, "ROOT_PASSWORD": KEY}
    environment = os.environ | {f"MINIO_{name}": value for name, value in settings.items()}
    command = [MINIO, "server", "--address", address, "store"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            client = {"endpoint_override": address, "scheme": "http", "region": "us-east-1"}
            store = pyarrow.fs.S3FileSystem(access_key=USER, secret_key=KEY, allow_bucket_creation=True, **client)
            for _ in range(100):
                try:
                    store.create_dir("lake")
                    break
                except OSError:
                    time.sleep(0.2)
            yield store
        finally:
            server.kill()


def test_write_parquet_reaches_s3(s3, sap):
    orders = sap.sql("SELECT vbeln, netwr FROM sim.vbak ORDER BY vbeln")
    assert orders.write_parquet("s3://lake/orders/") == 300
    assert pq.read_table("lake/orders", filesystem=s3).to_pylist() == orders.to_arrow().to_pylist()
