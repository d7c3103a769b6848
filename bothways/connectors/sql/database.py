"""Short, read-only queries, and what their failures mean."""

import asyncio
import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from bothways.connectors.pace import Pace
from bothways.connectors.sql.settings import SqlSettings
from bothways.errors import ConfigError, Flaky, Unavailable

Result = TypeVar("Result")

PATIENCE = 15  # seconds, for a connection or a lock
_EXTRAS = {"psycopg": "postgresql", "oracledb": "oracle"}


class Database:
    """Each query is a transaction of its own, so that no lock or snapshot is held on a system that others use."""

    def __init__(self, system: str, settings: SqlSettings) -> None:
        self._system, self._closing = system, False
        self.pace: Pace | None = None
        url = sql.make_url(settings.url.get_secret_value())
        if settings.password:
            url = url.set(password=settings.password.get_secret_value())
        self._password = url.password
        self.dialect = url.get_backend_name()
        options: dict[str, Any] = {"poolclass": sql.QueuePool, "pool_size": settings.connections, "pool_pre_ping": True}
        if self.dialect == "sqlite":
            file = Path(url.database or "")
            options["creator"] = lambda: _open_sqlite(file)
        elif self.dialect == "postgresql":
            options["execution_options"] = {"postgresql_readonly": True}
            url = url.update_query_dict({"connect_timeout": str(PATIENCE), **url.query})
        try:
            self._engine = sql.create_engine(url, hide_parameters=True, **options | settings.driver)
        except ImportError as error:
            package = f"bothways[{_EXTRAS[error.name]}]" if error.name in _EXTRAS else error.name
            raise ConfigError(f"the driver for {self.dialect} is missing. Install {package}.") from None
        except Exception as error:  # a driver may raise anything, as when it finds no client library
            raise ConfigError(f"{self.dialect} cannot be used: {self._words(error)}") from None
        self._threads = ThreadPoolExecutor(settings.connections, f"sql-{system}")

    async def close(self) -> None:
        self._closing = True
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)
        self._engine.dispose()

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """In one of the threads, of which there are as many as connections."""
        self._loop = asyncio.get_running_loop()
        return await self._loop.run_in_executor(self._threads, work, *arguments)

    def rows(self, query: sql.Select[Any]) -> Sequence[Any]:
        return self.fetch(query)[1]

    def fetch(self, query: sql.Select[Any]) -> tuple[list[str], Sequence[Any]]:
        """The headings and the rows. It blocks. Raises Unavailable, or Flaky if the query or a value is at fault."""
        if self._closing:
            raise Unavailable(f"{self._system} has been closed")  # or a long scan would hold up the exit
        if self.pace:
            asyncio.run_coroutine_threadsafe(self.pace.request(), self._loop).result()
        try:
            connection = self._engine.connect()
        except (SQLAlchemyError, OSError) as error:
            raise Unavailable(f"{self._system}: cannot connect: {self._words(error)}") from None
        with connection:
            try:
                result = connection.execute(query)
                return list(result.keys()), result.all()
            except (SQLAlchemyError, ValueError, OverflowError) as error:
                lost = isinstance(error, DBAPIError) and (error.connection_invalidated or _is_busy(error.orig))
                raise (Unavailable if lost else Flaky)(f"{self._system}: {self._words(error)}") from None

    def _words(self, error: Exception) -> str:
        text = " ".join(str(getattr(error, "orig", None) or error).partition("\nLINE ")[0].split())
        return (text.replace(self._password, "***") if self._password else text)[:500]


def _is_busy(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_IOERR)


def _md5(data: bytes | str | None) -> str | None:
    raw = data.encode() if isinstance(data, str) else data
    return None if raw is None else hashlib.md5(raw, usedforsecurity=False).hexdigest()


def _open_sqlite(file: Path) -> sqlite3.Connection:
    """Read-only, which also keeps a mistyped name from making a new, empty database."""
    if not file.is_file():
        raise sqlite3.OperationalError(f"there is no file {file}")
    connection = sqlite3.connect(f"{file.as_uri()}?mode=ro", PATIENCE, uri=True, check_same_thread=False)
    connection.create_function("md5", 1, _md5)
    return connection
