"""What Spile raises, and warns of. No message holds a password."""

from collections.abc import Sequence
from typing import Any


class Error(Exception):
    """Any failure of Spile's."""


class ConfigError(Error):
    """The configuration file or the settings are at fault."""


class QueryError(Error):
    """The SQL is wrong, names what does not exist, or fails on the rows that it meets."""


class SapError(Error):
    """A call to SAP failed."""


class ConnectError(SapError):
    """SAP cannot be reached, dropped the connection, or took too long."""


class LogonError(SapError):
    """SAP refused the logon. Repeated tries lock the user."""


class AuthorizationError(SapError):
    """The user may not read the table or call the function."""


class DataError(Error):
    """A value in SAP cannot be read exactly."""


class WriteError(Error):
    """The target cannot be written. It is as it was."""


class JobError(Error):
    """A job failed. `outcomes` has what `run` would have returned, and `__cause__` the first failure."""

    outcomes: Sequence[dict[str, Any]] = ()


class Notice(UserWarning):
    """A remark on a query, such as a filter that cannot match as typed."""
