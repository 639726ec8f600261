"""Opens the ledger, and brings it to this release's schema."""

from pathlib import Path
from sqlite3 import Connection as SQLiteConnection

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import sessionmaker

from radscore.errors import Refusal

FILE_NAME = "ledger.sqlite"
# Of the newest migration.
REVISION = "1"


class Ledger:
    def __init__(self, data_dir: Path) -> None:
        self.engine = _open_engine(data_dir)
        # A transaction that may write. There is one at a time, across all processes.
        self.begin = sessionmaker(self.engine, expire_on_commit=False).begin
        # A snapshot to read, which neither waits for a writer nor holds one up.
        self.read = sessionmaker(self.engine.execution_options(read_only=True), autoflush=False)

    def close(self) -> None:
        self.engine.dispose()


def _open_engine(data_dir: Path) -> Engine:
    path = data_dir / FILE_NAME
    # SQLite gives its journal the same mode.
    if not path.exists():
        path.touch(mode=0o600)
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 60},
        hide_parameters=True,
        max_overflow=-1,
    )
    event.listen(engine, "connect", _configure)
    event.listen(engine, "begin", _begin)
    try:
        with engine.begin() as connection:
            if _revision_of(connection) != REVISION:
                _migrate(connection, path)
    except DatabaseError as error:
        raise Refusal(f"Cannot open the ledger {path}: {error.orig}.") from None
    return engine


def _revision_of(connection: Connection) -> str | None:
    """Without Alembic, which takes longer to import than most commands take to run."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _migrate(connection: Connection, path: Path) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", f"{__package__}:migrations")
    try:
        command.upgrade(config, "head")
    except CommandError:
        raise Refusal(f"{path} was written by a newer radscore. Upgrade radscore.") from None


def _configure(connection: SQLiteConnection, _: object) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: Connection) -> None:
    # Locking first makes each read-then-write atomic, and lets it wait instead of failing.
    read_only = connection.get_execution_options().get("read_only")
    connection.exec_driver_sql("BEGIN" if read_only else "BEGIN IMMEDIATE")
