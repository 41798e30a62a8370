"""Checks that prices and totals follow from the runs, and repairs those that do not."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from gridtally.bank.alerts.service import review_days, review_outlook, review_projects, review_shared_grants
from gridtally.exchange.sources.service import raise_source_alerts
from gridtally.ledger import revising
from gridtally.ledger.backfills import backfill_warnings
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.heartbeats import thin_snapshots
from gridtally.ledger.intake.receipts import drop_old_receipts
from gridtally.ledger.pricing.repricing import PAGE, is_repricing, reprice
from gridtally.ledger.pricing.shape_pricer import shape_pricer
from gridtally.ledger.progress import PROGRESS, read_progress
from gridtally.ledger.requests import number_from
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Fault, run_pages
from gridtally.ledger.totals.daily import DailyTotalKey, ProjectDay, Sums, added, spending_of
from gridtally.ledger.totals.run_totals import totals_of
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_text
from gridtally_probe.errors import AccessError, UnavailableError
from gridtally_probe.wire import admin_pb2 as admin

WINDOW_DAYS = 31
WINDOW_RUNS = 30_000
MAX_REPORTED = 1000
DRAIN_SECONDS = 30


@dataclass
class Audit:
    runs: int = 0
    wrong_prices: dict[str, admin.Discrepancy] = field(default_factory=dict)
    """The keys are those of the runs."""
    wrong_totals: dict[ProjectDay, admin.Discrepancy] = field(default_factory=dict)

    @property
    def discrepancies(self) -> list[admin.Discrepancy]:
        return [*self.wrong_prices.values(), *(self.wrong_totals[key] for key in sorted(self.wrong_totals))]


def audit(books: Books, first_day: int, last_day: int) -> Audit:
    scope, by_shape = Scope(first_day=first_day, last_day=last_day), shape_pricer(books.pricer())
    result = Audit()
    lines: dict[DailyTotalKey, Sums] = {}
    faults: list[Fault] = []
    for page in run_pages(books.store, scope):
        faults += books.store.wrong_bounds([run for run in page if run.last_day <= last_day])
        for line, sums in totals_of(page).items():
            lines[line] = added(lines[line], sums) if line in lines else sums
        for run in page:
            if run.last_day <= last_day:
                result.runs += 1
                if by_shape.price(run.shape.record, run.row, run.history) != run:
                    detail = f"run {run.key} does not have the price that the journal gives it"
                    result.wrong_prices[run.key] = admin.Discrepancy(
                        project=run.shape.project, date=day_text(run.last_day), detail=detail
                    )
    expected = {line: sums for line, sums in lines.items() if first_day <= line.day <= last_day and any(sums)}
    differences = list(_differences(books, scope, expected))
    # Summaries are compared with the stored totals, which proves nothing while those are wrong.
    for project, day, detail in (*(differences or books.store.wrong_summaries(first_day, last_day)), *faults):
        result.wrong_totals.setdefault(
            (project, day), admin.Discrepancy(project=project, date=day_text(day), detail=detail)
        )
    return result


def _differences(
    books: Books, scope: Scope, expected: dict[DailyTotalKey, Sums]
) -> Iterator[tuple[str, int, str]]:
    stored = {
        DailyTotalKey._make(key): sums
        for key, sums in books.store.totals(scope, DailyTotalKey._fields).items()
    }
    for line in sorted({line for line, _ in expected.items() ^ stored.items()}):
        right, actual = expected.get(line, Sums()), stored.get(line, Sums())
        figures = ", ".join(
            f"{name} is {was}, the runs give {due}"
            for name, was, due in zip(Sums._fields, actual, right, strict=True)
            if was != due
        )
        yield line.project, line.day, f"total of {line.user} in {line.category} at {line.site}: {figures}"
    due, spent = spending_of(expected.items()), books.store.spending(scope)
    for project in {*due, *spent}:
        for spend in set(due.get(project, ())) ^ set(spent.get(project, ())):
            yield project, spend.day, f"the balance's {spend.category} spending differs from the runs"


def confirmed(books: Books, result: Audit, first_day: int, last_day: int) -> Audit:
    """Audits again, and keeps only the differences that last. Arriving records cause brief ones."""
    if not result.discrepancies:
        return result
    again = audit(books, first_day, last_day)
    again.wrong_totals = {
        key: item for key, item in again.wrong_totals.items() if item == result.wrong_totals.get(key)
    }
    return again


def repair(books: Books, result: Audit) -> None:
    books.store.rebuild(result.wrong_totals.keys())
    keys = list(result.wrong_prices)
    for start in range(0, len(keys), PAGE):
        revising.update(books, dict.fromkeys(keys[start : start + PAGE], ()))
    review_days(books, result.wrong_totals.keys())


def window_start(books: Books, last_day: int) -> int:
    """Returns the first day of a window that ends on `last_day` and is small enough to audit quickly."""
    latest = books.store.find_runs(Scope(last_day=last_day), 1)
    if not latest:
        return FIRST_DAY
    top = min(latest[0].price.last_day, last_day)
    first = max(top - WINDOW_DAYS + 1, FIRST_DAY)
    runs = 0
    by_day = books.store.totals(Scope(first_day=first, last_day=top), ["day"])
    for (day,), sums in sorted(by_day.items(), reverse=True):
        runs += sums.runs
        if runs >= WINDOW_RUNS:
            return int(day)
    return first


def verify(context: RequestContext, request: admin.VerifyRequest) -> admin.VerifyResponse:
    if request.repair and context.caller.role != "operator":
        raise AccessError("only an operator may repair the books")
    books = context.books
    last = min(number_from(request.page_token, LAST_DAY), LAST_DAY)
    first = window_start(books, last)
    result = audit(books, first, last)
    if request.repair:
        repair(books, result)
    else:
        if result.wrong_totals and not context.drain(DRAIN_SECONDS):
            raise UnavailableError(
                "many jobs are being booked, and their totals are not added up yet; try later"
            )
        result = confirmed(books, result, first, last)
    return admin.VerifyResponse(
        discrepancies=result.discrepancies[:MAX_REPORTED],
        runs_checked=result.runs,
        next_page_token=str(first - 1) if first > FIRST_DAY else "",
    )


def sweep(books: Books) -> list[admin.Discrepancy]:
    """Finishes any repricing, audits the next window of history, and raises the alerts that are due."""
    while not reprice(books).done:
        pass
    doc = read_progress(books.store, "sweep", b"%d" % LAST_DAY)
    last = int(doc.body)
    first = window_start(books, last)
    result = audit(books, first, last)
    real = confirmed(books, result, first, last)
    was_pending = backfill_warnings(books)  # Totals that a worker has put off are no fault.
    # Unconfirmed ones are repaired too: a wrong total that still grows never looks the same twice.
    repair(books, result)
    books.store.put(PROGRESS, [doc._replace(body=b"%d" % (first - 1 if first > FIRST_DAY else LAST_DAY))])
    if last == LAST_DAY:
        review_projects(books, books.policy().allocations)
    if not is_repricing(books):
        books.keep_checkpoint(books.policy())
    review_outlook(books)
    raise_source_alerts(books)
    thin_snapshots(books)
    drop_old_receipts(books)
    return list(real.wrong_prices.values()) if was_pending else real.discrepancies


def sweep_now(context: RequestContext, request: admin.SweepRequest) -> admin.SweepResponse:
    review_shared_grants(context.books, context.settings)
    return admin.SweepResponse(repaired=sweep(context.books)[:MAX_REPORTED])
