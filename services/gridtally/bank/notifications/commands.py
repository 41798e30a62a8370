"""`gridtally notifications`: alerts on their way to people."""

import time
import uuid
from contextlib import closing

import click

from gridtally.api.client import pages
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.output import iso_time, output_option, show, warn
from gridtally_probe.errors import GridtallyError, InputError
from gridtally_probe.wire import notifications_pb2 as wire
from gridtally_probe.wire.alerts_pb2 import Alert


@click.group()
def notifications() -> None:
    """List, send and test e-mail and webhooks for alerts."""


@notifications.command("list")
@click.option("--pending", is_flag=True, help="Only alerts that somebody is still to get.")
@output_option
@pass_installation
def list_notifications(installation: Installation, pending: bool, output: str) -> None:
    """Show what became of each alert, one row a recipient."""
    request = wire.ListNotificationsRequest(pending_only=pending)
    rows = (
        {
            "alert": each.alert.id,
            "raised": iso_time(each.alert.raised_time),
            "channel": each.channel,
            "recipient": each.recipient,
            "state": each.state,
            "attempts": each.attempts,
            "time": iso_time(each.time),
            "detail": each.detail,
        }
        for page in pages(installation.client, request, wire.ListNotificationsResponse)
        for each in page.notifications
    )
    table = ["alert", "channel", "recipient", "state", "attempts", "time", "detail"]
    show(rows, [*table, "raised"], output, table=table, empty="No notifications.")


@notifications.command()
@click.option("--now", is_flag=True, help="Wait neither for a higher threshold nor for the next retry.")
@output_option
@pass_installation
def send(installation: Installation, now: bool, output: str) -> None:
    """Send what is due. For cron: a server does this by itself."""
    from gridtally.bank.notifications.service.notifier import Notifier

    if installation.address:
        raise InputError(f"the server at {installation.address} sends its own; see `notifications list`")
    with closing(installation.open_service()) as service:
        notifier = Notifier(service.books, service.settings)
        if not notifier.channels:
            raise InputError("the settings have no `notifications` section with `email` or `webhooks`")
        rounds = [(each.name, notifier.deliver(each, hurry=now)) for each in notifier.channels]
    columns = ["channel", "sent", "skipped", "waiting", "failed"]
    show([{"channel": name, **vars(result)} for name, result in rounds], columns, output)
    if faults := sorted(fault for _, result in rounds for fault in result.faults):
        warn(*faults)
        raise click.exceptions.Exit(1)


@notifications.command()
@output_option
@pass_installation
def test(installation: Installation, output: str) -> None:
    """Send a test message to the operators and each webhook, by this host's settings."""
    from gridtally.bank.notifications.service.notifier import channels_of
    from gridtally.ledger.journal.policy import Policy

    alert = Alert(
        id=f"test/{uuid.uuid4()}",
        kind="test",
        date=time.strftime("%Y-%m-%d"),
        raised_time=int(time.time()),
        message="a test: alerts will reach you this way",
    )
    rows = []
    for channel in channels_of(installation.settings):
        for each in () if channel.takes_all else channel.recipients(Policy(), alert):
            fault = ""
            try:
                channel.send(each.address, [alert])
            except GridtallyError as error:
                fault = str(error)
            who = each.address if each.channel == "email" else each.label
            state = "failed" if fault else "sent"
            rows.append({"channel": each.channel, "recipient": who, "state": state, "detail": fault})
    if not rows:
        raise InputError(
            "the settings name nobody under `notifications`: no `email.operators`, no `webhooks`"
        )
    show(rows, list(rows[0]), output)
    if any(row["detail"] for row in rows):
        raise click.exceptions.Exit(1)
