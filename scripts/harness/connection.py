"""A small binding of libpq, so that the scripts need nothing beyond the standard library."""

import contextlib
import ctypes
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from ctypes import c_char_p, c_int, c_void_p
from typing import Any

from .installation import pg_config

Rows = list[tuple[str, ...]]
Parameter = str | bytes  # bytes are in the binary format of their type

COMMAND_OK, TUPLES_OK, COPY_IN = 1, 2, 4
SQLSTATE_FIELD, QUERY_CANCELED = ord("C"), b"57014"
COPY_PIECE = 1 << 20

libpq = ctypes.CDLL(f"{pg_config('libdir')}/libpq.so.5")
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "PQconnectdb": (c_void_p, c_char_p),
    "PQstatus": (c_int, c_void_p),
    "PQerrorMessage": (c_char_p, c_void_p),
    "PQfinish": (None, c_void_p),
    "PQexec": (c_void_p, c_void_p, c_char_p),
    "PQexecParams": (c_void_p, c_void_p, c_char_p, c_int, *[c_void_p] * 4, c_int),
    "PQexecPrepared": (c_void_p, c_void_p, c_char_p, c_int, *[c_void_p] * 3, c_int),
    "PQputCopyData": (c_int, c_void_p, c_char_p, c_int),
    "PQputCopyEnd": (c_int, c_void_p, c_char_p),
    "PQgetResult": (c_void_p, c_void_p),
    "PQresultStatus": (c_int, c_void_p),
    "PQresultErrorField": (c_char_p, c_void_p, c_int),
    "PQntuples": (c_int, c_void_p),
    "PQnfields": (c_int, c_void_p),
    "PQgetvalue": (c_char_p, c_void_p, c_int, c_int),
    "PQclear": (None, c_void_p),
}
for function, (returned, *parameters) in SIGNATURES.items():
    getattr(libpq, function).restype = returned
    getattr(libpq, function).argtypes = parameters


class SqlError(Exception):
    pass


class CanceledError(SqlError):
    """A timeout or a cancel request stopped the statement."""


class Connection:
    """One session. Values come back as text, NULL as the empty string. Use one per thread."""

    def __init__(self, conninfo: str) -> None:
        self.handle = libpq.PQconnectdb(conninfo.encode())
        if libpq.PQstatus(self.handle) != 0:
            raise SqlError(libpq.PQerrorMessage(self.handle).decode())

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        libpq.PQfinish(self.handle)
        self.handle = None

    def _checked(self, result: int) -> int:
        if libpq.PQresultStatus(result) not in (COMMAND_OK, TUPLES_OK, COPY_IN):
            canceled = libpq.PQresultErrorField(result, SQLSTATE_FIELD) == QUERY_CANCELED
            libpq.PQclear(result)
            error = CanceledError if canceled else SqlError
            raise error(libpq.PQerrorMessage(self.handle).decode())
        return result

    def _execute(self, sql: str, parameters: Sequence[Parameter]) -> tuple[float, int]:
        text = sql.encode()
        count = len(parameters)
        encoded = [value.encode() if isinstance(value, str) else value for value in parameters]
        values = (c_char_p * count)(*encoded)
        sizes = (c_int * count)(*map(len, encoded))
        formats = (c_int * count)(*(isinstance(value, bytes) for value in parameters))
        start = time.perf_counter()
        if parameters:
            result = libpq.PQexecParams(self.handle, text, count, None, values, sizes, formats, 0)
        else:
            result = libpq.PQexec(self.handle, text)
        return time.perf_counter() - start, self._checked(result)

    def seconds(self, sql: str, *parameters: Parameter) -> float:
        """The time until the whole result had arrived."""
        seconds, result = self._execute(sql, parameters)
        libpq.PQclear(result)
        return seconds

    def prepared_seconds(self, name: bytes) -> float:
        """The same for a statement that PREPARE has named, without EXECUTE's parsing."""
        start = time.perf_counter()
        result = libpq.PQexecPrepared(self.handle, name, 0, None, None, None, 0)
        seconds = time.perf_counter() - start
        libpq.PQclear(self._checked(result))
        return seconds

    def timed(self, sql: str, *parameters: Parameter) -> tuple[float, Rows]:
        """The time until the whole result had arrived, and its rows."""
        seconds, result = self._execute(sql, parameters)
        columns = range(libpq.PQnfields(result))
        rows = [
            tuple(libpq.PQgetvalue(result, row, column).decode() for column in columns)
            for row in range(libpq.PQntuples(result))
        ]
        libpq.PQclear(result)
        return seconds, rows

    def rows(self, sql: str, *parameters: Parameter) -> Rows:
        """Runs a statement with $1, $2, ... bound, or several statements without."""
        return self.timed(sql, *parameters)[1]

    def value(self, sql: str, *parameters: Parameter) -> str:
        return self.rows(sql, *parameters)[0][0]

    @contextlib.contextmanager
    def configured(self, settings: Mapping[str, object]) -> Iterator[None]:
        """Changes settings for a while, and then resets them."""
        for name, value in settings.items():
            self.rows("SELECT set_config($1, $2, false)", name, str(value))
        try:
            yield
        finally:
            for name in settings:
                self.rows(f"RESET {name}")

    def copy(self, sql: str, chunks: Iterable[bytes]) -> None:
        """Runs COPY ... FROM STDIN."""
        libpq.PQclear(self._checked(libpq.PQexec(self.handle, sql.encode())))
        for chunk in chunks:
            for offset in range(0, len(chunk), COPY_PIECE):
                piece = chunk[offset : offset + COPY_PIECE]
                libpq.PQputCopyData(self.handle, piece, len(piece))
        libpq.PQputCopyEnd(self.handle, None)
        while result := libpq.PQgetResult(self.handle):
            libpq.PQclear(self._checked(result))
