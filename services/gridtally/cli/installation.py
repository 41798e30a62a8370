"""Finds the installation that a command talks to: a server, or a home that is closed to other users."""

from __future__ import annotations

import getpass
import io
import os
import stat
import sys
from collections.abc import Callable, Hashable
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import click

from gridtally.cli.output import TO_THE_TERMINAL, warn
from gridtally.cli.remote import connect, listens, read_client_file
from gridtally_probe.errors import AccessError, GridtallyError, InputError, UnavailableError
from gridtally_probe.output import printable
from gridtally_probe.private_files import PRIVATE_FILE, PRIVATE_FOLDER, make_private, read_secret
from gridtally_probe.rpc import Connection, address_error

if TYPE_CHECKING:
    from datetime import tzinfo

    from gridtally.api.client import Client
    from gridtally.api.service import Service
    from gridtally.cli.output import Reporter
    from gridtally.cli.process_pool import ProcessPool
    from gridtally.settings import Settings


_BOOKS = {"books.sqlite", "books.sqlite-wal", "books.sqlite-shm"}
_PRIVATE = _BOOKS | {"admin.token", "control", "upgrade-backups", "gridtally-erasures"}
_OURS = _PRIVATE | {"settings.yaml", "example"}
_STACK = "stack"
"""The stack's servers may run as another user, so a home with this folder cannot be closed to others."""


class ServiceOpener(Hashable, Protocol):
    def __call__(
        self, home: Path, settings: Settings, reporter: Reporter | None = None, *, upgrade: bool = True
    ) -> Service: ...


class Installation:
    def __init__(self, load_settings: Callable[[Path], Settings], opener: ServiceOpener) -> None:
        self.load_settings, self.opener = load_settings, opener
        self.given_home = os.environ.get("GRIDTALLY_HOME")
        self.server = os.environ.get("GRIDTALLY_SERVER")
        self.settings_file = os.environ.get("GRIDTALLY_SETTINGS")

    @cached_property
    def home(self) -> Path:
        """The home is created when it is first used."""
        home = Path(self.given_home).expanduser() if self.given_home else data_folder() / "gridtally"
        prepare_home(home)
        return home

    @cached_property
    def settings(self) -> Settings:
        from gridtally.settings import Settings

        path = Path(self.settings_file) if self.settings_file else self.home / "settings.yaml"
        return self.load_settings(path) if self.settings_file or path.exists() else Settings.defaults()

    @cached_property
    def admin_token(self) -> str:
        """The token is kept in the home, since whoever can read it there can also read the books."""
        path = self.home / "admin.token"
        if not path.exists():
            from gridtally.atomic_files import whole_file
            from gridtally.values.secrets import new_secret

            # The file is never replaced, so that two first commands agree on one token.
            with whole_file(path, PRIVATE_FILE, replace=False) as stream:
                stream.write(f"{new_secret()}\n".encode())
        return read_secret(str(path), "admin token")

    @cached_property
    def remote(self) -> str | None:
        """This is the server that the user named, else that of the client file, unless a home was named."""
        if self.server or self.given_home or self.settings_file:
            return self.server
        return self._client_file.get("server")

    @cached_property
    def _client_file(self) -> dict[str, str]:
        return read_client_file()

    @cached_property
    def address(self) -> str | None:
        """This is the address of the server to call, or None if this process opens the books itself."""
        if self.remote or self.settings_file:
            return self.remote
        return self.stack_address()

    def stack_address(self) -> str | None:
        """Returns the address of the home's stack, which it has from `stack up` until `stack down`."""
        path = self.home / "stack" / "address"
        return path.read_text().strip() if path.exists() else None

    def connect_to_stack(self, address: str) -> Connection:
        if not listens((self.home / "stack" / "address").stat().st_uid, int(address.rpartition(":")[2])):
            raise UnavailableError(
                f"the stack's server is not running at {address}; run `gridtally stack up`"
            )
        return Connection(address, self.admin_token)

    @property
    def stack_in_use(self) -> Path:
        """This file exists while the stack has the home's books, even when the stack is down."""
        return self.home / "stack" / "in-use"

    @cached_property
    def client(self) -> Client:
        if self.remote:
            return connect(self.remote, self._client_file)
        if os.environ.get("GRIDTALLY_TOKEN") or os.environ.get("GRIDTALLY_TOKEN_FILE"):
            warn("a token counts only with --server or GRIDTALLY_SERVER: in a home, you are an operator")
        if self.address:
            return self.connect_to_stack(self.address)
        from gridtally.api.local import CommandClient
        from gridtally.ledger.context import Caller

        is_new = self.has_embedded_books and not (self.home / "books.sqlite").exists()
        service = self.open_service()
        if is_new and sys.stderr.isatty():
            # A mistyped home would otherwise pass for a centre that has used nothing.
            click.echo(f"Starting new, empty books in {printable(str(self.home))}.", err=True)
        return CommandClient(service, Caller(login(), "operator"), warn)

    def zone(self, site: str = "") -> tzinfo | None:
        """A command that has not opened the books, or may not list the sites, gets None: its host's."""
        return self._zones.get(site) or self._zones.get("") if "client" in self.__dict__ else None

    @cached_property
    def _zones(self) -> dict[str, tzinfo]:
        from zoneinfo import ZoneInfo

        from gridtally_probe.wire.query_pb2 import ListSitesRequest, ListSitesResponse

        try:
            sites = self.client.call(ListSitesRequest(), ListSitesResponse).sites
        except GridtallyError:  # The command's own call will say what is wrong, if anything is.
            return {}
        first = max(sites, key=lambda site: site.has_site_file).timezone if sites else "UTC"
        return {"": ZoneInfo(first)} | {site.name: ZoneInfo(site.timezone) for site in sites}

    def open_service(self, reporter: Reporter = TO_THE_TERMINAL, *, upgrade: bool = True) -> Service:

        if not self.settings.kafka and (self.stack_in_use.exists() or self.stack_address()):
            raise GridtallyError(
                f"the books of {self.home} are in its stack, and `gridtally stack up` starts and serves "
                "them. To use this home's embedded books instead, run `gridtally stack down --embedded`"
            )
        return self.opener(self.home, self.settings, reporter, upgrade=upgrade)

    @property
    def has_embedded_books(self) -> bool:
        """Says whether this process opens a SQLite file itself."""
        return not (self.address or self.settings.kafka or self.settings.opensearch)

    @cached_property
    def processes(self) -> ProcessPool:
        """These help with long work on embedded books."""
        from gridtally.cli.process_pool import ProcessPool

        return ProcessPool(self.opener, self.home)

    def close(self) -> None:
        for name in ("processes", "client"):
            if name in self.__dict__:
                getattr(self, name).close()


def data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # In a container, a uid may have no name.
        return str(os.getuid())


def pass_installation(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a program its `installation`. The subcommands of `gridtally` get theirs without this."""
    return wraps(command)(
        lambda **values: command(**values | {"installation": click.get_current_context().obj})
    )


def installation_options() -> list[click.Parameter]:
    """Returns --home, --server and --settings, which every command takes before or after its name."""

    def option(flag: str, attribute: str, metavar: str, text: str) -> click.Option:
        def keep(context: click.Context, _: click.Parameter, value: str | None) -> None:
            installation = context.obj
            if value and attribute == "server" and (problem := address_error(value)):
                raise click.BadParameter(problem)
            if value is not None:
                if attribute == "given_home" and installation.server == os.environ.get("GRIDTALLY_SERVER"):
                    installation.server = None
                setattr(installation, attribute, value)

        return click.Option(
            [flag], metavar=metavar, help=text, expose_value=False, callback=keep, is_eager=True
        )

    server_help = "The server to call, with the token in $GRIDTALLY_TOKEN.  [default: $GRIDTALLY_SERVER]"
    return [
        option(
            "--home", "given_home", "DIR", "The folder of a local installation.  [default: $GRIDTALLY_HOME]"
        ),
        option("--server", "server", "HOST:PORT", server_help),
        option("--settings", "settings_file", "FILE", "Read this file instead of the home's settings.yaml."),
    ]


class Program(click.Command):
    """Turns Gridtally's errors into a message and exit status 1, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC's failures reach the user as our errors.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except GridtallyError as error:
            command = " ".join(filter(None, (ctx.command.name, ctx.invoked_subcommand)))
            text = f"`{command}` was refused: {error}" if type(error) is AccessError else str(error)
            raise click.ClickException("\n".join(map(printable, text.split("\n")))) from error
        except UnicodeEncodeError as error:
            raise click.UsageError(f"{error.object!r} is not valid text") from error
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                raise
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error


def read_whole(path: str, most_bytes: int) -> bytes:
    with click.open_file(path, "rb") as stream:
        content: bytes = stream.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise InputError(f"{path}: larger than the limit of {most_bytes >> 20} MiB")
    return content


def prepare_home(home: Path) -> None:
    """Creates the home if it is missing, and takes away other users' access to Gridtally's files in it."""
    home.mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
    if home.stat().st_mode & stat.S_IWOTH:
        _refuse_files_of_others(home)
    for name in _PRIVATE:
        make_private(home / name)
    if _is_ours_alone(home):
        make_private(home)


def _is_ours_alone(home: Path) -> bool:
    status = home.stat()
    return (
        status.st_uid == os.geteuid()
        and not status.st_mode & stat.S_ISVTX
        and home.resolve() not in (Path(os.path.realpath(os.curdir)), Path(os.environ.get("HOME", "/")))
        and all(path.name in _OURS for path in home.iterdir())
    )


def _refuse_files_of_others(home: Path) -> None:
    """In a folder such as /tmp, anyone could leave an admin token or settings of their own choice."""
    trusted = (0, os.geteuid(), home.stat().st_uid)
    for name in sorted({*_OURS, _STACK}):
        path = home / name
        if os.path.lexists(path) and (owner := path.lstat().st_uid) not in trusted:
            raise InputError(
                f"{path}: belongs to uid {owner}, in a folder where anyone can write. "
                "Give --home a folder of its own"
            )
