"""Reads the registry's tables from the site's own SQL database."""

import sqlalchemy
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from gridtally.people.registry.settings import RegistrySettings
from gridtally.spreadsheets.columns import REGISTRY, match
from gridtally.spreadsheets.tables import Conventions, CsvTable, tabulate
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.private_files import read_secret


def read_tables(settings: RegistrySettings) -> list[CsvTable]:
    """Reads all the tables in one transaction, which is never committed. If one query fails, it raises."""
    engine, failure = _engine(settings), "cannot connect"
    tables = []
    try:
        with engine.connect() as connection:
            # With `no_parameters`, a `%` or `:` in a query is plain text and not a placeholder.
            connection.execution_options(no_parameters=True, stream_results=True)
            for kind, query in settings.queries.items():
                failure = f"the query for {kind} failed"
                with connection.exec_driver_sql(query) as result:
                    name = f"query {kind}"
                    header = match(REGISTRY[kind], list(result.keys()))
                    warnings = header.check(name)
                    lines = ((number, list(map(_text, row))) for number, row in enumerate(result, 1))
                    table = tabulate(name, header, lines, Conventions(decimal_mark="."))
                tables.append(table._replace(warnings=warnings))
    except (SQLAlchemyError, OSError, TypeError) as error:  # A driver refuses an unknown option by TypeError.
        cause = " ".join(str(getattr(error, "orig", None) or error).split())[:300]
        raise UnavailableError(f"the site's database: {failure}, so nothing was changed: {cause}") from None
    return tables


def _engine(settings: RegistrySettings) -> sqlalchemy.Engine:
    try:
        url = sqlalchemy.make_url(settings.url)
        if url.drivername in ("mysql", "mariadb"):
            url = url.set(drivername=f"{url.drivername}+pymysql")
        if settings.password_file:
            url = url.set(password=read_secret(settings.password_file, "database password"))
        timeouts = {
            "pymysql": ("connect_timeout", "read_timeout", "write_timeout"),
            "psycopg": ("connect_timeout",),
            "psycopg2": ("connect_timeout",),
        }.get(url.get_driver_name(), ())
        return sqlalchemy.create_engine(
            url, poolclass=sqlalchemy.NullPool, connect_args=dict.fromkeys(timeouts, settings.timeout_seconds)
        )
    except (ArgumentError, ValueError) as error:
        raise InputError(f"registry.url: {error}") from None
    except ImportError as error:
        raise InputError(f"registry.url: install this database's driver, {error.name}") from None


def _text(value: object) -> str:
    if isinstance(value, bytes):
        # A BIT column comes as one byte.
        value = value[0] if value in (b"\0", b"\1") else value.decode(errors="replace")
    text = "" if value is None else str(value).strip()
    return "" if text.startswith("0000-00-00") else text  # MySQL writes a missing date like this.
