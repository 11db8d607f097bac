"""Reads SAP ABAP systems straight into Arrow, SQL and Parquet.

>>> import spile
>>> sap = spile.connect()
>>> orders = sap.sql("SELECT vbeln, erdat, netwr FROM demo.vbak WHERE netwr > $least", least=1000).to_pandas()
"""

from spile._native import Connection, Result, Table, __version__, connect
from spile.errors import (
    AuthorizationError,
    ConfigError,
    ConnectError,
    DataError,
    Error,
    JobError,
    LogonError,
    Notice,
    QueryError,
    SapError,
    WriteError,
)

__all__ = [
    "AuthorizationError",
    "ConfigError",
    "ConnectError",
    "Connection",
    "DataError",
    "Error",
    "JobError",
    "LogonError",
    "Notice",
    "QueryError",
    "Result",
    "SapError",
    "Table",
    "WriteError",
    "__version__",
    "connect",
]
