"""Damages what sacctmgr and the quota tools print, and cuts or damages spools and backups."""

import re
import tempfile
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

from gridtally.operations.backups.service.archives import open_archive
from gridtally.people.registry.rules.sacctmgr import read_sacctmgr
from gridtally.people.registry.rules.slurm_tree import slurm_trees
from gridtally_probe.errors import GridtallyError, InputError
from gridtally_probe.reading import PollResult
from gridtally_probe.spool import FILE_NAME, Spool
from gridtally_probe.storage.quotas import Stored, read_quotas
from gridtally_probe.storage.records import reading_record
from labs.fuzz.job_files import CUT, WHOLE_FILE
from labs.fuzz.trials import Target, cut
from tests.centre import DATA, Centre, job, site
from tests.probe.rig import START, record
from tests.probe.test_storage_command import HEADER, gpfs_row


def lines_target(parse, before, part, after, governs):
    """Damages one part of a text. If the damage spells `governs`, it may rightly change the other parts."""
    others = parse(before + after)
    assert 2 <= len(others) < len(parse(before + part + after))

    def check(data):
        text = data[1:].decode(errors="replace")
        with suppress(InputError):
            if data[0] % 2 == WHOLE_FILE:
                parse(text)
            elif not re.search(governs, text, re.IGNORECASE):
                items = parse(f"{before}{text}\n{after}")
                assert all(item in items for item in others), "damage to one part changed another"

    return Target([b"\0" + (before + part + after).encode(), b"\1" + part.encode()], check)


def sacctmgr_target(name):
    def parse(text):
        records = read_sacctmgr(text, name) or []
        for tree in slurm_trees(records):
            tree.warnings()
        return [(one.kind, one.fields) for one in records]

    *before, part, last = (DATA / "slurm" / name).read_text().splitlines(keepends=True)
    if name.endswith(".cfg"):
        *before, part, last = *before[:-1], before[-1], part + last
    return lines_target(parse, "".join(before), part, last, "parent|cluster")


def _quotas(text):
    readings = [stored for stored in read_quotas(text) if isinstance(stored, Stored)]
    for stored in readings:
        with suppress(ValueError):  # The probe reports this as a problem.
            assert (
                reading_record("north", *stored[:2], date(2026, 1, 1), stored.tib).readings[0].size_bytes >= 0
            )
    return readings


def quota_target(tool):
    def text(name, tib):
        return {
            "lfs": f"Disk quotas for prj {name} (pid 7):\n Filesystem kbytes quota limit grace files\n"
            f" /scratch {tib << 30} 0 0 - 120\n",
            "gpfs": gpfs_row("work", "FILESET", tib, name, tib) + "\n",
            "csv": f"{name},work,{tib}\n",
        }[tool]

    heading = {"gpfs": f"{HEADER}\n", "csv": "project,filesystem,tib\n"}.get(tool, "")
    parts = heading + text("first", 1), text("second", 2), text("third", 3)
    return lines_target(_quotas, *parts, "first|third|HEADER" + "|mmrepquota" * (tool != "gpfs"))


def spool_target():
    """A cut spool is refused, or is as it was after one of its polls.

    Other damage changes no batch and no cursor.
    """

    def state(spool):
        spool.backlog(), spool.gaps(10)
        return list(spool.waiting(0, 100).values()), spool.cursor()

    with tempfile.TemporaryDirectory() as folder, Spool(folder, "idris/jz") as spool:
        states = [state(spool)]
        for poll, size in enumerate((3, 400, 3, 1, 2)):
            records = [record(1000 * poll + number + 1) for number in range(size)]
            spool.store(PollResult(records, {"poll": poll}, START + poll), START)
            states.append(state(spool))
        content = Path(folder, FILE_NAME).read_bytes()

    def check(data):
        is_cut = data[0] % 2 == CUT
        with tempfile.TemporaryDirectory() as folder, suppress(GridtallyError):
            Path(folder, FILE_NAME).write_bytes(cut(content, data) if is_cut else data[1:])
            with Spool(folder, "idris/jz") as spool:
                batches, cursor = state(spool)
                assert (batches, cursor) in states or not is_cut, "a cut spool skips jobs"
                assert all(batch in states[-1][0] for batch in batches), "a damaged spool gave a wrong batch"
                assert cursor in [known for _, known in states], "a damaged spool gave a wrong cursor"

    return Target([bytes([WHOLE_FILE]) + content, bytes([CUT]) * 9], check)


def backup_target():
    """A backup is refused, or gives exactly the pages that were written."""

    def pages(path):
        with open_archive(path) as archive:
            return list(archive.pages())

    with tempfile.TemporaryDirectory() as folder, closing(Centre(folder)) as centre:
        centre.apply(site())
        centre.load(*(job(number, "2026-01-05T00:00", number) for number in (1, 2, 3)))
        centre.run("backup", path := Path(folder, "backup.zip"))
        content, right = path.read_bytes(), pages(path)

    def check(data):
        with tempfile.NamedTemporaryFile() as file, suppress(InputError):
            file.write(cut(content, data) if data[0] % 2 == CUT else data[1:])
            file.flush()
            assert pages(Path(file.name)) == right, "a damaged backup gave other books"

    return Target([bytes([WHOLE_FILE]) + content, bytes([CUT]) * 9], check)
