"""The `notifications` commands list, send and test the messages that carry alerts."""

import time
import uuid
from contextlib import closing

import click

from gridtally.api.client import pages
from gridtally.cli.installation import Installation
from gridtally.cli.output import iso_time, output_option, row_of, show, warn
from gridtally_probe.errors import GridtallyError, InputError
from gridtally_probe.wire import notifications_pb2 as wire
from gridtally_probe.wire.alerts_pb2 import Alert


@click.group()
def notifications() -> None:
    """List, send and test e-mail and webhooks for alerts."""


@notifications.command("list")
@click.option("--pending", is_flag=True, help="Show only alerts that have not reached everybody yet.")
@output_option
def list_notifications(installation: Installation, pending: bool, output: str) -> None:
    """Show what became of each alert, with one row for each recipient."""
    request = wire.ListNotificationsRequest(pending_only=pending)
    table = ["alert", "channel", "recipient", "state", "attempts", "time", "detail"]
    rows = (
        row_of(item, table, alert=item.alert.id, raised=iso_time(item.alert.raised_time))
        for page in pages(installation.client, request, wire.ListNotificationsResponse)
        for item in page.notifications
    )
    show(rows, [*table, "raised"], output, table=table, empty="No notifications.")


@notifications.command()
@click.option("--now", is_flag=True, help="Wait neither for a higher threshold nor for the next retry.")
@output_option
def send(installation: Installation, now: bool, output: str) -> None:
    """Send the alerts that are due. Run this from cron if there is no server, which does it by itself."""
    from gridtally.bank.notifications.service.notifier import Notifier

    if installation.address:
        raise InputError(f"the server at {installation.address} sends its own; see `notifications list`")
    with closing(installation.open_service()) as service:
        notifier = Notifier(service.books, service.settings)
        if not notifier.channels:
            raise InputError("the settings have no `notifications` section with `email` or `webhooks`")
        rounds = [(channel.name, notifier.deliver(channel, hurry=now)) for channel in notifier.channels]
    columns = ["channel", "sent", "skipped", "waiting", "failed"]
    show([{"channel": name, **vars(result)} for name, result in rounds], columns, output)
    if errors := sorted(error for _, result in rounds for error in result.errors):
        warn(*errors)
        raise click.exceptions.Exit(1)


@notifications.command()
@output_option
def test(installation: Installation, output: str) -> None:
    """Send a test message to the operators and to each webhook in this host's settings."""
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
        for recipient in () if channel.takes_all else channel.recipients(Policy(), alert):
            problem = ""
            try:
                channel.send(recipient.address, [alert])
            except GridtallyError as error:
                problem = str(error)
            who = recipient.address if recipient.channel == "email" else recipient.label
            state = "failed" if problem else "sent"
            rows.append({"channel": recipient.channel, "recipient": who, "state": state, "detail": problem})
    if not rows:
        raise InputError(
            "the settings name nobody under `notifications`: no `email.operators`, no `webhooks`"
        )
    show(rows, list(rows[0]), output)
    if any(row["detail"] for row in rows):
        raise click.exceptions.Exit(1)
