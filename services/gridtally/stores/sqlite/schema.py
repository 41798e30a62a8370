"""The tables of `books.sqlite`. `SqliteStore.upgrade_layout` leads here from every released format."""

from collections.abc import Iterable
from typing import NamedTuple

from gridtally.ledger.scope import JOB_DETAILS
from gridtally.ledger.store import BOOKS_FORMAT
from gridtally.ledger.totals.daily import SPENDING_SUMS, DailyTotalKey, Sums
from gridtally.ledger.totals.job_figures import JobFigures
from gridtally.ledger.totals.job_profiles import Profile, ProfileSums
from gridtally_probe.packing import COLUMNS

SET_FORMAT = f"PRAGMA user_version = {BOOKS_FORMAT}"
FORMAT_1_RUNS = "runs"
"""An upgrade copies this table's runs to `stored_runs`, and then drops it."""
CHARGED_PAST_END = "last_day > end_time / 86400 + 1"
"""A run's end is that of its last attempt, which an earlier attempt may outlast. Such runs are rare."""


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


class SumTable(NamedTuple):
    """Such a table is derived from the runs, and changes in the same transaction as they do."""

    name: str
    keys: tuple[str, ...]
    sums: tuple[str, ...]

    @property
    def definition(self) -> str:
        sums = ", ".join(f"{name} INTEGER NOT NULL DEFAULT 0" for name in self.sums)
        keys = quoted(self.keys)
        return f"CREATE TABLE IF NOT EXISTS {self.name} ({keys}, {sums}, PRIMARY KEY ({keys})) WITHOUT ROWID"


TOTALS = SumTable("totals", DailyTotalKey._fields, Sums._fields)
SPENDING = SumTable("spending", ("project", "category", "day", "site"), SPENDING_SUMS)
"""PROJECT_TOTALS has all of this too, but every balance reads these narrow lines, in this order."""
PROFILES = SumTable("profiles", ("day", "site", "cluster", *Profile._fields), ProfileSums._fields)
MONTHLY_TOTALS = TOTALS._replace(name="monthly_totals")
"""These are the totals by month, under its first day. A busy year has a tenth as many of them."""
CENTRE_TOTALS = SumTable(
    "centre_totals",
    tuple(name for name in TOTALS.keys if name not in ("project", "user", "account")),
    TOTALS.sums,
)
"""These are the daily totals of all projects together."""
PROJECT_TOTALS = SumTable("project_totals", ("project", "day", "site", "category", "secondary"), TOTALS.sums)
"""These are the daily totals of each project, whoever ran its jobs and wherever."""
DAILY_SUMMARIES = (CENTRE_TOTALS, PROJECT_TOTALS)
SUM_TABLES = (TOTALS, SPENDING, PROFILES, MONTHLY_TOTALS, *DAILY_SUMMARIES)
BOUNDS = tuple(f"{side}_{figure}" for side in ("min", "max") for figure in JobFigures._fields)

SCHEMA = (
    """CREATE TABLE IF NOT EXISTS docs (
        kind TEXT NOT NULL, id TEXT NOT NULL, tag TEXT NOT NULL, version INTEGER NOT NULL, body BLOB NOT NULL,
        UNIQUE (kind, id))""",
    "CREATE INDEX IF NOT EXISTS docs_by_tag ON docs (kind, tag, id)",
    """CREATE TABLE IF NOT EXISTS clusters (
        id INTEGER PRIMARY KEY, site TEXT NOT NULL, cluster TEXT NOT NULL, UNIQUE (site, cluster))""",
    f"""CREATE TABLE IF NOT EXISTS shapes (
        id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, record BLOB NOT NULL, price BLOB NOT NULL,
        has_uncertain_key INTEGER NOT NULL, {quoted(JOB_DETAILS)})""",
    "CREATE INDEX IF NOT EXISTS uncertain_shapes ON shapes (id) WHERE has_uncertain_key",
    """CREATE TABLE IF NOT EXISTS histories (
        id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, content BLOB NOT NULL)""",
    # To save space, NULL stands for the usual value: the local id for `job_id`, the end for `observed_time`,
    # and `charged` for `standing`. The columns have no types, so SQLite converts nothing.
    f"""CREATE TABLE IF NOT EXISTS stored_runs (
        id INTEGER PRIMARY KEY, version, cluster_id, shape_id, history_id, project, user, standing,
        first_day, last_day, charges, {", ".join(COLUMNS)})""",
    "CREATE UNIQUE INDEX IF NOT EXISTS stored_runs_by_key ON stored_runs (local_id, submit_time, cluster_id)",
    "CREATE INDEX IF NOT EXISTS stored_runs_by_job_id ON stored_runs (job_id) WHERE job_id IS NOT NULL",
    "CREATE INDEX IF NOT EXISTS stored_runs_by_end ON stored_runs (end_time, first_day)",
    f"CREATE INDEX IF NOT EXISTS stored_runs_past_end ON stored_runs (end_time) WHERE {CHARGED_PAST_END}",
    "CREATE INDEX IF NOT EXISTS stored_runs_by_project ON stored_runs (project, end_time)",
    "CREATE INDEX IF NOT EXISTS stored_runs_by_user ON stored_runs (user, end_time)",
    """CREATE INDEX IF NOT EXISTS stored_runs_by_standing ON stored_runs (standing, end_time)
        WHERE standing IS NOT NULL""",
    "CREATE TABLE IF NOT EXISTS month_stamps (month PRIMARY KEY, stamp) WITHOUT ROWID",
    f"""CREATE TABLE IF NOT EXISTS bounds (
        block, category, {quoted(BOUNDS)}, PRIMARY KEY (block, category)) WITHOUT ROWID""",
    *(table.definition for table in SUM_TABLES),
)
