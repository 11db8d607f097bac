"""Makes and reads buckets in an emulator, with pyarrow and deltalake: cloud.py s3|az PORT ACCOUNT KEY ACTION PATH..."""

import os
import sys

import deltalake
import pyarrow.dataset
import pyarrow.fs

cloud, port, account, key, action, *paths = sys.argv[1:]
host = f"127.0.0.1:{port}"
if cloud == "s3":
    files = pyarrow.fs.S3FileSystem(
        access_key=account,
        secret_key=key,
        region="us-east-1",
        scheme="http",
        endpoint_override=host,
        allow_bucket_creation=True,
    )
    options = {"endpoint": f"http://{host}", "access_key_id": account, "secret_access_key": key, "region": "us-east-1"}
else:
    files = pyarrow.fs.AzureFileSystem(
        account,
        account_key=key,
        blob_storage_authority=host,
        dfs_storage_authority=host,
        blob_storage_scheme="http",
        dfs_storage_scheme="http",
    )
    options = {"endpoint": f"http://{host}/{account}", "account_name": account, "account_key": key}

if action == "create":
    for path in paths:
        files.create_dir(path)
else:
    path, *columns = paths
    if action == "delta":
        storage = {**options, "allow_http": "true"}
        table = deltalake.DeltaTable(f"{cloud}://{path}", storage_options=storage).to_pyarrow_table()
    else:
        table = pyarrow.dataset.dataset(path, filesystem=files, partitioning="hive").to_table()
    rows = table.rename_columns([name.lower() for name in table.column_names]).select(columns).to_pylist()
    print("\n".join(sorted(",".join(str(cell) for cell in row.values()) for row in rows)))
    # The threads of deltalake and pyarrow sometimes abort the interpreter as it shuts down.
    sys.stdout.flush()
    os._exit(0)
