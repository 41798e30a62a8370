"""The tables of `books.sqlite`. `SqliteStore.upgrade_layout` leads here from every released format."""

from gridtally.ledger.store import BOOKS_FORMAT

SET_FORMAT = f"PRAGMA user_version = {BOOKS_FORMAT}"
ADDED_RUN_COLUMNS = {"raw_id": "TEXT"}
"""Since format 1."""

SCHEMA = (
    """CREATE TABLE IF NOT EXISTS docs (
        kind TEXT NOT NULL, id TEXT NOT NULL, tag TEXT NOT NULL, version INTEGER NOT NULL, body BLOB NOT NULL,
        UNIQUE (kind, id))""",
    "CREATE INDEX IF NOT EXISTS docs_by_tag ON docs (kind, tag, id)",
    """CREATE TABLE IF NOT EXISTS runs (
        key TEXT NOT NULL UNIQUE, job_id TEXT NOT NULL, site TEXT NOT NULL, cluster TEXT NOT NULL,
        project TEXT NOT NULL, user TEXT NOT NULL, standing TEXT NOT NULL, first_day INTEGER NOT NULL,
        last_day INTEGER NOT NULL, end_time INTEGER NOT NULL, version INTEGER NOT NULL, run BLOB NOT NULL,
        raw_id TEXT)""",
    "CREATE INDEX IF NOT EXISTS runs_by_job_id ON runs (job_id)",
    "CREATE INDEX IF NOT EXISTS runs_by_raw_id ON runs (raw_id) WHERE raw_id IS NOT NULL",
    "CREATE INDEX IF NOT EXISTS runs_by_end ON runs (end_time, first_day)",
    "CREATE INDEX IF NOT EXISTS runs_by_project ON runs (project, end_time)",
    "CREATE INDEX IF NOT EXISTS runs_by_user ON runs (user, end_time)",
    "CREATE INDEX IF NOT EXISTS runs_of_note ON runs (standing, end_time) WHERE standing != 'charged'",
    """CREATE TABLE IF NOT EXISTS totals (
        project TEXT, day INTEGER, site TEXT, cluster TEXT, user TEXT, category TEXT, "partition" TEXT,
        kind TEXT, owner TEXT, secondary INTEGER,
        runs INTEGER, cpu_seconds INTEGER, gpu_seconds INTEGER,
        charged_millis INTEGER, refunded_millis INTEGER,
        PRIMARY KEY (project, day, site, cluster, user, category, "partition", kind, owner, secondary)
        ) WITHOUT ROWID""",
    """CREATE TABLE IF NOT EXISTS spending (
        project TEXT, category TEXT, day INTEGER, site TEXT, charged_millis INTEGER, refunded_millis INTEGER,
        PRIMARY KEY (project, category, day, site)) WITHOUT ROWID""",
    """CREATE TABLE IF NOT EXISTS profiles (
        day INTEGER, site TEXT, cluster TEXT, outcome TEXT, size INTEGER, wait INTEGER,
        runs INTEGER, wait_seconds INTEGER, measured_cpu_seconds INTEGER, used_cpu_seconds INTEGER,
        PRIMARY KEY (day, site, cluster, outcome, size, wait)) WITHOUT ROWID""",
)
