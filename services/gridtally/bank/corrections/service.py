"""Records refunds, moves and voids of chosen runs in the journal."""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction

from gridtally.bank.grants.service import check_project
from gridtally.exchange.imports.service import get_import
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.validation import MAX_NAME
from gridtally.ledger.job_selection import ChosenRun, select_runs, window_of
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.effects import Effects
from gridtally.ledger.journal.entries import Entry, ImportVoided, Moved, Refunded, Voided
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.runs import reports_of, revised
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import all_runs
from gridtally.values.amounts import count
from gridtally.values.parsing import number_text, parse_or_refuse, parse_percent
from gridtally_probe.errors import InputError
from gridtally_probe.wire import admin_pb2 as admin


def refund_jobs(context: RequestContext, request: admin.RefundJobsRequest) -> admin.RefundJobsResponse:
    percent = refund_percent(request.percent or "100")
    refund, jobs = Refunded(percent=percent), request.jobs
    if request.overlap:
        if jobs.job_ids:
            raise InputError("only an incident has an overlap: give --from and --to instead of --job")
        start, end = window_of(context.books.policy(), jobs)
        # A date alone ends with its last second.
        window = (start, end + (":" not in jobs.window_end))
        refund = Refunded(percent=percent, window=window, hosts=jobs.hosts or None)
    runs = [run for run in select_runs(context.books, jobs, overlapping=request.overlap) if not run.is_void]

    def plan(policy: Policy) -> Refunded | str:
        changing = [run for run in runs if not _is_refunded(policy, run, refund)]
        if not changing:
            done = f"{count(len(runs), 'run')} already refunded by {number_text(percent)}% or more"
            return f"nothing to refund: {done if runs else 'no charged run matches'}"
        return refund.model_copy(update={"runs": _keys(changing), "projects": _projects(changing)})

    return admin.RefundJobsResponse(outcome=append_entry(context, request.decision, plan, needs_reason=True))


def _is_refunded(policy: Policy, run: ChosenRun, refund: Refunded) -> bool:
    """Says whether one earlier refund already gives the run all that this one would."""
    if (whole := policy.refund_of(run.keys)) and whole[0] >= Fraction(refund.percent) / 100:
        return True
    return any(
        earlier.window
        and refund.window
        and earlier.window[0] <= refund.window[0] <= refund.window[1] <= earlier.window[1]
        and earlier.percent >= refund.percent
        and earlier.hosts in (None, refund.hosts)
        for _, earlier in policy.outages_of(run.keys)
    )


def refund_percent(text: str) -> Decimal:
    percent = parse_or_refuse(parse_percent, text.strip(), "percent")
    if not 0 < percent <= 100:
        raise InputError(f"a refund is more than 0% and at most 100% of the charge, not {text}")
    return percent


def move_jobs(context: RequestContext, request: admin.MoveJobsRequest) -> admin.MoveJobsResponse:
    project = request.project.strip()
    if not 0 < len(project) <= MAX_NAME or not project.isprintable():
        raise InputError(f"name the project to move to, in at most {MAX_NAME} characters")
    runs = select_runs(context.books, request.jobs)

    def plan(policy: Policy) -> Moved | str:
        check_project(policy, project)
        changing = [run for run in runs if _project_of(policy, run) != project]
        if not changing:
            return f"nothing to move: {f'already in {project}' if runs else 'no run matches'}"
        return Moved(runs=_keys(changing), projects=(*_projects(changing), project), project=project)

    return admin.MoveJobsResponse(outcome=append_entry(context, request.decision, plan, needs_reason=True))


def _project_of(policy: Policy, run: ChosenRun) -> str:
    move = policy.move_of(run.keys)
    return move[0] if move else run.project


def void_jobs(context: RequestContext, request: admin.VoidJobsRequest) -> admin.VoidJobsResponse:
    if request.import_id:
        return admin.VoidJobsResponse(outcome=_void_import(context, request))
    runs = select_runs(context.books, request.jobs)

    def plan(policy: Policy) -> Voided | str:
        undo = request.undo
        changing = [run for run in runs if bool(policy.void_of(run.keys)) == undo]
        if not changing:
            return "nothing to put back: no such run was voided by name" if undo else "nothing to void"
        voided = tuple(key for run in changing for key in run.keys if key in policy.voids)
        return Voided(runs=voided or _keys(changing), projects=_projects(changing), undo=undo)

    return admin.VoidJobsResponse(outcome=append_entry(context, request.decision, plan, needs_reason=True))


def _void_import(context: RequestContext, request: admin.VoidJobsRequest) -> admin.Outcome:
    if request.undo:
        raise InputError("to put an import back, import its files again")
    mistake = get_import(context.books, request.import_id)
    effects, staying = Effects(), 0
    voided = ImportVoided(import_id=mistake.id, site=mistake.site)
    policy = context.books.policy()
    draft = Entry(number=policy.number + 1, time=context.books.now(), who="", change=voided)
    pricer_after = Pricer(policy.after([draft]))
    for run in all_runs(context.books.store, Scope(sites=(mistake.site,))):
        if any(report.import_id == mistake.id for report in reports_of(run)):
            price = revised(pricer_after, run).price
            effects.add_price(run.price, price)
            staying += not price.void

    def plan(policy: Policy) -> ImportVoided | str:
        if mistake.id in policy.void_imports:
            return f"import {mistake.id:x} is void already"
        projects = tuple(sorted({effect.project for effect in effects.listed()}))
        return voided.model_copy(update={"projects": projects})

    outcome = append_entry(context, request.decision, plan, needs_reason=True)
    if staying:
        outcome.summary += f"; {count(staying, 'run')} will stay, as others have reported them"
    if request.decision.dry_run:
        outcome.effects.extend(effects.listed())
    return outcome


def _keys(runs: Iterable[ChosenRun]) -> tuple[str, ...]:
    return tuple(sorted(run.keys[0] for run in runs))


def _projects(runs: Iterable[ChosenRun]) -> tuple[str, ...]:
    return tuple(sorted({run.project for run in runs}))
