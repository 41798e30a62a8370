"""One run: plan the faults, inject them while jobs flow, compare the books, rebuild, compare again."""

import contextlib
import time
from collections import Counter
from random import Random
from typing import NamedTuple

import yaml

from benchmarks import workload
from benchmarks.chaos.history import History
from benchmarks.chaos.reckoning import Figures, differences, reckon
from benchmarks.chaos.rig import Rig

NEW_CPU_WEIGHT = 1.5
"""Halves are exact in floating point."""


class Result(NamedTuple):
    struck: Counter
    missed: Counter
    """Faults that found nothing to disturb."""
    books: Figures
    problems: list
    """(kind, detail)"""


def plan(shares, count, chance):
    """One of each kind, as far as the count goes, then by share. One of them changes the rate."""
    dealt = Counter()
    for _ in range(count - 1):
        dealt[min(shares, key=lambda kind: dealt[kind] and (dealt[kind] + 0.5) / shares[kind])] += 1
    faults = list(dealt.elements())
    chance.shuffle(faults)
    # Early, because repricing recomputes totals, and so would mend what earlier faults had broken.
    faults.insert(count // 5, "change_rate")
    return faults


def run_trial(mode, folder, jobs, faults, seed, say=print, **options):
    """`mode` is Streaming or Embedded, and `faults` the names of its methods."""
    began = time.monotonic()

    def note(text):
        say(f"{time.monotonic() - began:5.0f} s  {text}")

    waves = 1 + sum(mode.WAVES.get(fault, 1) for fault in faults)
    history = History(jobs, seed, waves, may_shorten=mode.MAY_SHORTEN)
    old_site, new_site = folder / "site.yaml", folder / "new-rate.yaml"
    old_site.write_text(workload.site_file(jobs))
    new_site.write_text(workload.site_file(jobs, NEW_CPU_WEIGHT))
    grants = {
        (grant["project"], grant["category"]): grant["hours"]
        for grant in yaml.safe_load(old_site.read_text())["grants"]
    }
    right, possible = reckon(history.versions, grants, NEW_CPU_WEIGHT if "change_rate" in faults else 1)
    struck, missed = Counter(), Counter()
    with contextlib.ExitStack() as cleanup:
        rig = Rig(folder, cleanup, jobs)
        centre = mode(rig, history.waves, Random(seed), **options)
        cleanup.callback(rig.stop_all)
        centre.begin(old_site)
        disk = "a tmpfs" if centre.disk.is_real else "a limit on file size"
        note(f"{sum(map(len, history.waves)):,} reports of {jobs:,} jobs; the full disk is {disk}")
        for number, fault in enumerate(faults, 1):
            hit = centre.change_rate(new_site) if fault == "change_rate" else getattr(centre, fault)()
            (struck if hit else missed)[fault] += 1
            note(f"{number}/{len(faults)} {fault}{'' if hit else ' (missed)'}")
            centre.tend()
        centre.end()
        note("all is booked")
        books = rig.figures()
        problems = [*rig.problems, *differences(right, possible, books)]
        note(f"compared: {len(problems)} problems; {len(right.alerts):,} thresholds are crossed")
        if not problems:
            problems += _rebuild(rig, centre, books)
            note("rebuilt")
    return Result(struck, missed, books, problems)


def _rebuild(rig, centre, before):
    centre.delete_totals()
    if list(rig.rows("usage", "--by", "project")):
        yield "rebuild", "the totals were not deleted"
    rig.run("verify", "--repair")
    for name, was, now in zip(Figures._fields, before, rig.figures(), strict=True):
        if was != now:
            yield "rebuild", f"the {name} differ afterwards"
