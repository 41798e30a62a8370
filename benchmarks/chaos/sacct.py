"""A stand-in for slurmdbd and sacct, for the real probe to follow.

A period selects jobs by when they were stored, not by End, so that months of jobs pass in minutes.
As a script: sacct.py DATABASE ARGUMENT...
"""

import shlex
import sqlite3
import sys
import time
from contextlib import closing


class Database:
    def __init__(self, folder, header):
        folder.mkdir()
        self._last = self.skew_seconds = 0
        self._path = folder / "jobs.sqlite"
        with closing(sqlite3.connect(self._path)) as db, db:
            db.execute("CREATE TABLE jobs (number INTEGER PRIMARY KEY, stored INTEGER, row TEXT)")
            db.execute("CREATE INDEX by_time ON jobs (stored)")
            db.execute("CREATE TABLE header AS SELECT ? AS names", [header])
        sacct = shlex.join([sys.executable, "-IS", __file__, str(self._path)])
        for name, line in {"sacct": f'exec {sacct} "$@"', "sacctmgr": "echo PrivateData = none"}.items():
            (folder / name).write_text(f"#!/bin/sh\n{line}\n")
            (folder / name).chmod(0o755)

    def store(self, jobs):
        """Returns the second from which sacct shows them. Running jobs have none."""
        # The probe dates a report by the second, and could not order two of one job within one.
        time.sleep(max(0, self._last + 2 - time.time() - self.skew_seconds))
        with closing(sqlite3.connect(self._path, 60)) as db, db:
            # Locked before the clock is read, so that no poll can pass that second without these rows.
            db.execute("BEGIN EXCLUSIVE")
            second = int(time.time()) + self.skew_seconds + 1
            rows = ((job.number, None if job.state == "RUNNING" else second, job.row()) for job in jobs)
            db.executemany("REPLACE INTO jobs VALUES (?, ?, ?)", rows)
        self._last = second - 1
        return second


def answer(path, arguments):
    def given(flag):
        return next((word.removeprefix(flag) for word in arguments if word.startswith(flag)), None)

    if ids := given("--jobs="):
        where, values = "number IN (SELECT value FROM json_each(?))", [f"[{ids}]"]
    elif given("--state=") == "R,S":
        where, values = "stored IS NULL", []
    else:
        where, values = "stored BETWEEN ? AND ?", [int(given("-Suts")), int(given("-Euts"))]
    wanted, delimiter = arguments[arguments.index("-o") + 1].split(","), given("--delimiter=")
    with closing(sqlite3.connect(path, 60)) as db:
        names = db.execute("SELECT names FROM header").fetchone()[0].split("|")
        rows = db.execute(f"SELECT row FROM jobs WHERE {where}", values).fetchall()
    for (row,) in rows:
        columns = dict(zip(names, row.split("|"), strict=True))
        print(delimiter.join(columns.get(name, "") for name in wanted))


if __name__ == "__main__":
    answer(sys.argv[1], sys.argv[2:])
