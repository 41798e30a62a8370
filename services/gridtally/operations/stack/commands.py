"""The `gridtally stack` commands run the streaming mode on this host."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

import click
from rich.console import Console

from gridtally.cli.installation import Installation
from gridtally.cli.output import TO_THE_TERMINAL, output_option, show, warn
from gridtally_probe.errors import GridtallyError
from gridtally_probe.wire.admin_pb2 import ListJournalRequest, ListJournalResponse

if TYPE_CHECKING:
    from gridtally.settings.servers import KafkaSettings

ANSWER_SECONDS = 5
MAX_WORKERS = 8
"""There are two topics of four partitions, so a further worker would get none."""


def _console() -> Console:
    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@click.group()
def stack() -> None:
    """Run Kafka, OpenSearch, the workers and the server on this host."""


@stack.command()
@click.option("--workers", type=click.IntRange(1, MAX_WORKERS), help="[default: as last time, at first 1]")
@click.option(
    "--allow-open-opensearch",
    is_flag=True,
    help="Start even if this host cannot isolate OpenSearch. Every local user can then change the books.",
)
def up(installation: Installation, workers: int | None, allow_open_opensearch: bool) -> None:
    """Start the stack, and return when it is ready. The first use fetches about 450 MiB.

    While it is up, every command with the same home goes through it.
    """
    from gridtally.operations.stack import control
    from gridtally.stores.opening import BOOKS_FILE

    _mark_stack_in_use(installation)  # A restart that fails leaves the stack down.
    control.up(installation, workers, _console(), TO_THE_TERMINAL, allow_open_opensearch)
    _show_status(installation, "table")
    if (installation.home / BOOKS_FILE).exists() and not _holds_books(installation):
        warn(
            f"the stack keeps its own books, apart from {installation.home / BOOKS_FILE}. To carry those "
            "over, run `gridtally restore` on what `gridtally backup` wrote while the stack was down"
        )


def _mark_stack_in_use(installation: Installation) -> None:
    if _holds_books(installation):
        installation.stack_in_use.touch(mode=0o600)


def _holds_books(installation: Installation) -> bool:
    """Asks the stack, even if another server is named. Returns False while the stack is down."""
    from gridtally.cli.typos import has_stored_runs

    if not (address := installation.stack_address()):
        return False
    try:
        with installation.connect_to_stack(address) as client:
            journal = client.call(ListJournalRequest(page_size=1), ListJournalResponse, ANSWER_SECONDS)
            return bool(journal.entries) or has_stored_runs(client)
    except GridtallyError:  # Such as an unfinished restore, or a server that has died.
        return True


@stack.command()
@click.option("--embedded", is_flag=True, help="And let commands use this home's embedded books again.")
def down(installation: Installation, embedded: bool) -> None:
    """Stop the stack. Its data are kept.

    If it holds any books, commands with this home are refused until it is up again.
    """
    from gridtally.operations.stack import control

    if embedded:
        installation.stack_in_use.unlink(missing_ok=True)
    else:
        with contextlib.suppress(OSError):  # A full disk must not keep the stack from stopping.
            _mark_stack_in_use(installation)
    was_running = control.down(installation.home, _console())
    click.echo(
        "The stack is down; its data are kept" if was_running else "The stack was not running", err=True
    )


@stack.command()
@output_option
def status(installation: Installation, output: str) -> None:
    """Show each service's address and state."""
    _show_status(installation, output)


def _show_status(installation: Installation, output: str) -> None:
    from gridtally.operations.stack import control

    rows = control.status(installation.home)
    if output == "table":  # It would group a pid's digits.
        rows = [row | {"pid": str(row["pid"] or "")} for row in rows]
    show(rows, ["name", "address", "state", "pid"], output)
    if not any(row["pid"] for row in rows):
        return
    if not control.is_isolated(installation.home):
        warn("every local user can read and change the books; `gridtally stack up` closes them if it can")
    if not control.is_supervised(installation.home):
        warn("the supervisor has ended, so nothing restarts a service; `gridtally stack up` mends that")


@stack.group()
def probe() -> None:
    """Give probes their logins to the stack's Kafka, and take them back."""


@probe.command("add")
@click.option("--site", required=True, help="The only site whose usage the probe may send.")
@click.option(
    "--password-file", required=True, type=click.Path(path_type=Path), help="A new file, for the password."
)
def add_probe(installation: Installation, site: str, password_file: Path) -> None:
    """Make a login, and print the settings for the probe that is to use it."""
    import yaml

    from gridtally.operations.stack import kafka_logins

    settings = kafka_logins.add_probe_login(_kafka(installation), site, password_file)
    click.echo(yaml.safe_dump(settings, sort_keys=False), nl=False)


@probe.command("list")
@output_option
def list_probes(installation: Installation, output: str) -> None:
    """Show each login and its site."""
    from gridtally.operations.stack import kafka_logins

    sites = kafka_logins.probe_sites_by_user(_kafka(installation))
    rows = [{"user": user, "site": site} for user, site in sites.items()]
    show(rows, ["user", "site"], output, empty="No probe has a login.")


@probe.command("revoke")
@click.argument("user")
def revoke_probe(installation: Installation, user: str) -> None:
    """End a login at once. What it has sent is still booked."""
    from gridtally.operations.stack import kafka_logins

    kafka_logins.revoke_probe_login(_kafka(installation), user)
    click.echo(f"Revoked {user}", err=True)


def _kafka(installation: Installation) -> "KafkaSettings":
    """Returns the stack's Kafka or, under Docker Compose, the Kafka of the settings."""
    from gridtally.operations.stack.folder import StackFolder

    if installation.stack_address():
        folder = StackFolder(installation.home)
        return folder.kafka(folder.plan())
    if not installation.settings.kafka:
        raise GridtallyError(f"the stack of {installation.home} is down; run `gridtally stack up`")
    return installation.settings.kafka
