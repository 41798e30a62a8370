"""Checks what the books say of the installation: its probes, backups, feeds and unfinished work."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from more_itertools import ilen

from gridtally.bank.notifications.service.notifier import channels_of
from gridtally.bank.notifications.service.outbox import pending_alerts
from gridtally.exchange.feeds.service import ssm
from gridtally.exchange.feeds.service.schedule_state import FEED_STATES, state_id
from gridtally.exchange.feeds.service.sent_runs import DIFFERENCES
from gridtally.exchange.feeds.settings import FeedSettings, Target
from gridtally.ledger.books import Books
from gridtally.ledger.intake.heartbeats import source_states, stale_warning
from gridtally.ledger.intake.rejects import open_rejects
from gridtally.ledger.pricing.repricing import is_repricing
from gridtally.ledger.store import BOOKS_FORMAT
from gridtally.operations.doctor.rules import CLOCK_TOLERANCE_SECONDS, guarded, judged
from gridtally.people.privacy.service.erasure_records import BACKUP_FOLDERS
from gridtally.settings import Settings
from gridtally_probe import __version__
from gridtally_probe.wire.doctor_pb2 import ExamineRequest, Finding

MOST_COUNTED = 1000
LATE_SECONDS = 3600
GAP_DAYS = 30
SSM_DAYS = 2
"""SSM is usually run once a day."""


def check_books(books: Books, settings: Settings, request: ExamineRequest) -> Iterator[Finding]:
    stored = books.store.stored_format()
    detail = f"they have format {stored}, and this Gridtally writes {BOOKS_FORMAT}"
    yield judged("books", stored == BOOKS_FORMAT, detail, "Start `gridtally serve`, which upgrades them.")
    if stored != BOOKS_FORMAT:
        return
    sites = ", ".join(sorted(books.policy().sites))
    remedy = "Run `gridtally apply`. Until then, the default rule charges CPUs and GPUs."
    yield judged("site files", sites, f"applied: {sites or 'none'}", remedy, "warning")
    is_behind = is_repricing(books)
    detail = "some runs still have old prices" if is_behind else "every run is priced by the latest rules"
    yield judged("prices", not is_behind, detail, "Run `gridtally sweep`.", "warning")
    yield from _check_sources(books, request.sources)
    waiting = _counted(open_rejects(books))
    remedy = "See `gridtally rejects list`, and retry or dismiss them. They are not charged."
    yield judged("set aside", waiting == "0", f"records that are set aside: {waiting}", remedy, "warning")
    yield _check_backup(books, request.backup_days or 7)
    if channels_of(settings):
        yield _check_alerts(books)
    if (differing := _counted(DIFFERENCES.values(books.store))) != "0":
        detail = f"jobs that a receiver may have with other values: {differing}"
        yield judged("feeds", False, detail, "See `gridtally feeds differences`.", "warning")
    for name, target in (settings.section(FeedSettings) or FeedSettings()).send.items():
        yield _check_schedule(books, name, target)
        if target.folder and target.format.startswith("apel"):
            remedy = f"Correct `feeds.send.{name}.folder`."
            yield from guarded("SSM folder", _check_ssm(Path(target.folder), books.now()), remedy)


def _counted(items: Iterator[object]) -> str:
    number = ilen(islice(items, MOST_COUNTED + 1))
    return f"over {MOST_COUNTED:,}" if number > MOST_COUNTED else f"{number:,}"


def _check_sources(books: Books, expected: Sequence[str]) -> Iterator[Finding]:
    policy, check = books.policy(), "Run `gridtally-probe check` as its user, and read its log."
    sources = {f"{one.heartbeat.site}/{one.heartbeat.cluster}": one for one in source_states(books, policy)}
    known = set(map(str.lower, sources))
    for name in (name for name in expected if name.lower() not in known):
        yield judged("sources", False, f"{name} has never reported", f"Start its probe. {check}")
    for name, source in sources.items():
        beat = source.heartbeat
        if source.state == "retired":
            continue
        problems = "; ".join(beat.problems)
        detail = stale_warning(policy, source) or f"{name} on {beat.host} reports {problems or 'no problem'}"
        remedy = f"{check} Check its host's clock. If it is gone for good: `gridtally sources retire {name}`."
        is_fine = source.state == "live" and not problems
        yield judged("sources", is_fine, detail, remedy, "warning" if source.state == "live" else "fault")
        if gaps := [gap for gap in beat.gaps if gap.end_time > books.now() - GAP_DAYS * 86_400]:
            detail = f"{name} lost records in the last {GAP_DAYS} days: {gaps[-1].cause}"
            remedy = (
                "`gridtally sources` says when. Import that time from the scheduler's files, if any remain."
            )
            yield judged("sources", False, detail, remedy, "warning")
        if beat.probe_version != __version__:
            detail = (
                f"the probe of {name} is {beat.probe_version or 'unknown'}, and the service {__version__}"
            )
            yield judged(
                "probe version", False, detail, "Upgrade the service first, then the probes.", "warning"
            )
        # A clock that is behind cannot be told from a late heartbeat, and shows as silence.
        if (ahead := beat.sent_time - books.now()) > CLOCK_TOLERANCE_SECONDS:
            detail = f"the clock of the probe of {name} is at least {ahead:,} s ahead of ours"
            yield judged("clock", False, detail, f"Run NTP on {beat.host}, or its probe may miss jobs.")


def _check_alerts(books: Books) -> Finding:
    late = sum(alert.raised_time < books.now() - LATE_SECONDS for alert in pending_alerts(books))
    remedy = "See `gridtally notifications list`. Without a server, run `gridtally notifications send`."
    return judged("alerts", not late, f"alerts that are unsent after an hour: {late:,}", remedy, "warning")


def _check_backup(books: Books, most_days: int) -> Finding:
    latest = max(BACKUP_FOLDERS.values(books.store), key=lambda folder: folder.backup_time, default=None)
    remedy = "Run `gridtally backup FILE` regularly, and keep the file on another host."
    if not latest or not latest.backup_time:
        return judged("backup", False, "none is on record", remedy, "warning")
    days = max(0, books.now() - latest.backup_time) / 86_400
    detail = f"the last is {days:.1f} days old, in {latest.host}:{latest.path}"
    return judged("backup", days <= most_days, detail, remedy)


def _check_schedule(books: Books, name: str, target: Target) -> Finding:
    state = FEED_STATES.get(books.store, state_id(name, target))
    if state and state.failure:
        return judged("feeds", False, f"{name} failed: {state.failure}", "Mend that. The server tries again.")
    is_on_time = state and books.now() < state.due_time + LATE_SECONDS
    detail = f"{name} {'is on time' if is_on_time else 'is overdue' if state else 'has never run'}"
    return judged("feeds", is_on_time, detail, "Start `gridtally serve` with these settings.")


def _check_ssm(folder: Path, now: int) -> Iterator[Finding]:
    cause, _, advice = ssm.folder_fault(folder).partition(". ")
    if cause:
        yield judged("SSM folder", False, f"{folder}: {cause}", f"{advice}.")
        return
    days = (now - (ssm.oldest_message_time(folder) or now)) / 86_400
    detail = (
        f"{folder}: {f'a message has waited {days:.0f} days' if days > SSM_DAYS else 'no message is overdue'}"
    )
    remedy = "Run SSM's sender regularly, and let its user write the folder and all that is in it."
    yield judged("SSM folder", days <= SSM_DAYS, detail, remedy)
