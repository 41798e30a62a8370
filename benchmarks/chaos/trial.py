"""One run: plan the faults, inject them while jobs flow, compare the books, rebuild, compare again."""

import contextlib
import math
import time
from collections import Counter
from random import Random
from typing import NamedTuple

import yaml

from benchmarks import workload
from benchmarks.chaos import history
from benchmarks.chaos.reckoning import Figures, differences, reckon
from benchmarks.chaos.release import unpack_release
from benchmarks.chaos.rig import Rig

NEW_CPU_WEIGHT = 1.5
"""Halves are exact in floating point."""


class Result(NamedTuple):
    struck: Counter
    missed: Counter
    """Faults that found nothing to disturb."""
    pauses: dict
    """The longest wait for a server's answer, in seconds, by fault."""
    books: Figures
    problems: list
    """(kind, detail)"""


def plan(shares, count, chance, *, upgrade=False):
    """One of each kind, as far as the count goes, then by share. One of them changes the rate."""
    dealt = Counter()
    for _ in range(count - 1 - upgrade):
        dealt[min(shares, key=lambda kind: dealt[kind] and (dealt[kind] + 0.5) / shares[kind])] += 1
    faults = list(dealt.elements())
    chance.shuffle(faults)
    # Early, because repricing recomputes totals, and so would mend what earlier faults had broken.
    faults.insert(count // 5, "change_rate")
    return ["upgrade"] * upgrade + faults


def _write_site(path, jobs, readings, cpu_weight=1):
    """Returns the granted hours by project and category."""
    site = yaml.load(workload.site_file(jobs, cpu_weight), yaml.CSafeLoader)
    site["categories"]["STORAGE"] = {}
    for number, project in enumerate(history.STORING_PROJECTS, 1):
        grant = {"id": f"{project}-disk", "project": project, "category": "STORAGE"}
        site["grants"].append(site["grants"][0] | grant | {"hours": 300 * number * len(readings)})
    path.write_text(yaml.dump(site, Dumper=yaml.CSafeDumper, sort_keys=False))
    return {(grant["project"], grant["category"]): grant["hours"] for grant in site["grants"]}


def run_trial(mode, folder, jobs, faults, seed, say=print, sabotage=None, seconds=math.inf, **options):
    """`mode` is Embedded, Streaming or Replicated, and `faults` the names of its methods.

    After `seconds`, it leaves out the remaining faults, and books the remaining jobs in one go.
    """
    began, chance = time.monotonic(), Random(seed)

    def note(text):
        say(f"{time.monotonic() - began:5.0f} s  {text}")

    waves = 1 + sum(mode.WAVES.get(fault, 1) for fault in faults)
    released_waves = mode.WAVES["upgrade"] if "upgrade" in faults else 0
    past = history.History(jobs, seed, waves, may_shorten=mode.MAY_SHORTEN, first_with_files=released_waves)
    old_site, new_site = folder / "site.yaml", folder / "new-rate.yaml"
    grants = _write_site(old_site, jobs, past.readings)
    _write_site(new_site, jobs, past.readings, NEW_CPU_WEIGHT)
    facts = (past.versions, grants, NEW_CPU_WEIGHT if "change_rate" in faults else 1, past.readings)
    without_alerts = sorted(grants.keys() - {key[:2] for key in reckon(*facts)[1]})
    decisions = sum("decision" in fault for fault in faults) + sum(wave.has_decision for wave in past.waves)
    requests = history.requests((decisions + 1) // 2, without_alerts, chance)
    commands = [words for number, request in enumerate(requests) for words in request.commands(number)]
    right, possible = reckon(*facts, requests)
    struck, missed = Counter(), Counter()
    with contextlib.ExitStack() as cleanup:
        rig = Rig(folder, cleanup, jobs, sabotage, released_waves and unpack_release(folder / "release"))
        centre = mode(rig, past.waves, commands, chance, **options)
        cleanup.callback(rig.stop_all)
        centre.begin(old_site)
        disks = "ext4 in files" if centre.disk.is_real else "plain folders, whose power cannot be cut"
        note(f"{sum(map(len, past.versions)):,} reports of {jobs:,} jobs; the disks are {disks}")
        for number, fault in enumerate(_in_turn(faults, centre), 1):
            if time.monotonic() - began > seconds and fault != "change_rate":
                continue
            if centre.answers:
                centre.answers.fault = fault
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
    return Result(struck, missed, centre.answers.longest_pauses if centre.answers else {}, books, problems)


def _in_turn(faults, centre):
    """A fault that would have to wait for a server to recover lets later ones go first."""
    waiting = list(faults)
    while waiting:
        later = centre.faults_to_put_off()
        fault = next((fault for fault in waiting if fault not in later), waiting[0])
        waiting.remove(fault)
        yield fault


def _rebuild(rig, centre, before):
    centre.delete_totals()
    if list(rig.rows("usage", "--by", "project")):
        yield "rebuild", "the totals were not deleted"
    rig.run("verify", "--repair")
    for name, was, now in zip(Figures._fields, before, rig.figures(), strict=True):
        if was != now:
            yield "rebuild", f"the {name} differ afterwards"
