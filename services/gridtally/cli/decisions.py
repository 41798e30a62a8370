"""The options and the output that are common to the commands that write a journal entry."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import repeat, takewhile
from typing import TYPE_CHECKING, Any

import click
from google.protobuf.message_factory import GetMessageClass

from gridtally.api.client import Client, pages
from gridtally.cli.installation import Installation, login
from gridtally.cli.options import Decorator, option_group
from gridtally.cli.output import output_option, progress, row_of, say, show, warn
from gridtally.cli.units import with_units
from gridtally.ledger.journal.effects import Effects
from gridtally.values.amounts import count
from gridtally.values.money import decimals_of, money_text, rounded
from gridtally_probe.output import printable
from gridtally_probe.rpc import method_for
from gridtally_probe.wire import admin_pb2 as admin

if TYPE_CHECKING:
    from gridtally.api.service import Service

TIMEOUT_SECONDS = 600

force_option = click.option(
    "--force", is_flag=True, help="Go ahead even if that removes most rows of a table, or a column's values."
)


def decision_options(*, needs_reason: bool = True) -> Decorator:
    """Adds --reason, --dry-run, --key and --output. The command receives `decision` and `output`."""

    def gather(values: dict[str, Any]) -> dict[str, Any]:
        reason, dry_run, key = map(values.pop, ("reason", "dry_run", "key"))
        if needs_reason and not dry_run and not (reason or "").strip():
            raise click.UsageError("Missing option '--reason': it goes into the journal.")
        return {
            "decision": admin.Decision(reason=reason, dry_run=dry_run, idempotency_key=key, login=login())
        }

    required = "  [required]" if needs_reason else ""
    return option_group(
        click.option("--reason", help=f"The reason to record in the journal.{required}"),
        click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing."),
        click.option("--key", help="A unique key for this change, so that repeating it books nothing twice."),
        output_option,
        gather=gather,
    )


def decide(installation: Installation, request: Any, output: str) -> Any:
    """Sends a request that has a `decision`, prints its warnings and its outcome, and returns the answer."""
    response_type = GetMessageClass(method_for(request.DESCRIPTOR).output_type)
    response: Any = installation.client.call(request, response_type, TIMEOUT_SECONDS)
    warn(*getattr(response, "warnings", ()))
    report_outcome(installation.client, request.decision, response.outcome, output)
    return response


def report_outcome(client: Client, decision: admin.Decision, outcome: admin.Outcome, output: str) -> None:
    """Waits until the stored runs are repriced, and prints what the change did to each project's hours."""
    effects = Effects()
    effects.add(outcome.effects)
    set_aside = outcome.runs_set_aside
    if outcome.draft:
        with progress("Trying the change on stored jobs") as advance:
            for page in pages(
                client, admin.PreviewChangeRequest(draft=outcome.draft), admin.PreviewChangeResponse
            ):
                effects.add(page.effects)
                set_aside += page.runs_set_aside
                advance(page.runs_checked)
    if outcome.rerating:
        with progress("Repricing stored jobs") as advance:
            # Processes cannot share out runs that are named by key, so they would only cost memory.
            for step in _repricing_steps(client, in_parallel=not outcome.effects_complete):
                effects.add(() if outcome.effects_complete else step.effects)
                set_aside += step.runs_set_aside
                advance(step.runs_checked)
    announce_outcome(decision, outcome, output)
    columns = ["project", "category", "runs", "granted_hours", "charged_hours", "refunded_hours"]
    rows = [row_of(effect, columns, **_money(effect, output)) for effect in effects.listed()]
    columns += (
        ["amount", "currency", "amounts"] if any(row["amount"] or row["amounts"] for row in rows) else []
    )
    filled = [name for name in columns if any(row[name] for row in rows)]
    show(with_units(client, rows, output), columns, output, table=filled)
    if set_aside:
        verb = "would be" if decision.dry_run else "are"
        warn(f"no rule prices {count(set_aside, 'stored run')}, which {verb} set aside")


def announce_outcome(decision: admin.Decision, outcome: admin.Outcome, output: str) -> None:
    if outcome.journal_number:
        headline = f"Journal entry {outcome.journal_number}: {outcome.summary}"
    else:
        headline = f"Dry run: {outcome.summary}" if decision.dry_run else f"No change: {outcome.summary}"
    if output == "table":
        say(headline)
    else:
        click.echo(printable(headline), err=True)


def _repricing_steps(client: Client, *, in_parallel: bool) -> Iterator[admin.RerateResponse]:
    """If the first step does not finish the work on embedded books, several processes do the rest."""
    installation: Installation = click.get_current_context().obj
    yield (step := client.call(admin.RerateRequest(), admin.RerateResponse, TIMEOUT_SECONDS))
    done = step.done
    if not done and in_parallel and installation.has_embedded_books:
        tasks = takewhile(lambda _: not done, repeat(None))
        for step in installation.processes.map(_reprice, tasks, admin.RerateResponse):
            done = done or step.done
            yield step
    while not done:
        yield (step := client.call(admin.RerateRequest(), admin.RerateResponse, TIMEOUT_SECONDS))
        done = step.done


def _reprice(service: "Service", _: None) -> list[admin.RerateResponse]:
    from gridtally.ledger.pricing.repricing import reprice

    return [reprice(service.books)]


def _money(effect: admin.Effect, output: str) -> dict[str, object]:
    amounts = {
        name: rounded(Decimal(amount), decimals_of(name)) for name, amount in sorted(effect.amounts.items())
    }
    if len(amounts) != 1:
        return {
            "amount": None,
            "currency": None,
            "amounts": {name: float(amount) for name, amount in amounts.items()},
        }
    [(currency, amount)] = amounts.items()
    if output == "table":
        return {"amount": money_text(amount).rjust(14), "currency": currency, "amounts": {}}
    return {"amount": float(amount), "currency": currency, "amounts": {currency: float(amount)}}
