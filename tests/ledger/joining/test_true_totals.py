"""Whatever mix of exports reports a set of jobs, in whatever order, the books have its true totals."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count, pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from gridtally_probe import files
from gridtally_probe.reading import ReadOptions, unpacked
from gridtally_probe.wire.usage_pb2 import ORIGIN_PROBE, UsageRecord
from tests.centre import HEADER, Centre, at

PARIS = ZoneInfo("Europe/Paris")
CLOCKS_GO_BACK = at("2026-10-25T01:00")
MIDNIGHTS = [at("2026-10-24T00:00+02:00"), at("2026-10-25T00:00+02:00"), at("2026-10-26T00:00+01:00")]
NEVER = 2**32
OPTIONAL = [
    "JobIDRaw",
    "Cluster",
    "User",
    "Account",
    "Partition",
    "State",
    "Submit",
    "ElapsedRaw",
    "AllocTRES",
]
SPELLINGS = {
    "unix": str,
    "local": lambda time: f"{datetime.fromtimestamp(time, PARIS):%Y-%m-%dT%H:%M:%S}",
    "offset": lambda time: datetime.fromtimestamp(time, PARIS).isoformat(),
}


@dataclass(frozen=True)
class TrueRun:
    job_id: str
    raw_id: int
    account: str
    cpus: int
    gpus: int
    state: str
    submit: int
    start: int
    end: int
    suspended: tuple[int, int]

    def elapsed(self, start, end):
        return end - start - max(0, min(end, self.suspended[1]) - max(start, self.suspended[0]))


@dataclass(frozen=True)
class Dump:
    source: str
    spelling: str
    lacks: frozenset[str]
    window: tuple[int, int] = (0, NEVER)
    taken: int = NEVER


@st.composite
def true_runs(draw):
    """Plain jobs and array tasks, some requeued or suspended, about the night when the clocks go back."""
    seconds = st.integers(1, 1500) | st.integers(1, 40 * 3600)
    runs = []
    for number in range(draw(st.integers(1, 4))):
        job_id = draw(st.sampled_from([str(100 + number), f"90_{number}"]))
        account, cpus = draw(st.sampled_from(["astro", "bio"])), draw(st.integers(1, 64))
        gpus = draw(st.sampled_from([0, 2]))
        submit = CLOCKS_GO_BACK + draw(st.integers(-4000, 4000) | st.integers(-30 * 3600, 3600))
        for state in draw(st.sampled_from([["COMPLETED"], ["FAILED"], ["REQUEUED", "COMPLETED"]])):
            # Slurm starts a requeued job again after two minutes at the earliest.
            start = submit + 120 + draw(seconds)
            end = start + draw(seconds)
            pause = sorted(draw(st.tuples(*[st.integers(start, end)] * 2))) if draw(st.booleans()) else (0, 0)
            runs.append(TrueRun(job_id, 100 + number, account, cpus, gpus, state, submit, start, end, pause))
            submit = end
    return runs


@st.composite
def dumps(draw):
    """Two exports that between them have every column and all of the time, and any others."""
    spellings = st.sampled_from(sorted(SPELLINGS))
    lacking = st.frozensets(st.sampled_from(OPTIONAL)).filter(lambda names: not {"User", "Account"} <= names)
    first_lacks = draw(lacking)
    drawn = []
    for lacks in (first_lacks, draw(lacking) - first_lacks):
        edges = [0, *sorted(draw(st.sets(st.sampled_from(MIDNIGHTS)))), NEVER]
        drawn += [Dump("import", draw(spellings), lacks, window) for window in pairwise(edges)]
    for _ in range(draw(st.integers(0, 3))):
        source = draw(st.sampled_from(["import", "import", "probe", "feed"]))
        extra = Dump(source, "unix", frozenset())
        if source == "import":
            window = draw(st.sampled_from([(0, NEVER), *pairwise(MIDNIGHTS)]))
            extra = Dump(source, draw(spellings), draw(lacking), window)
        if source != "feed" and "State" not in extra.lacks:
            extra = replace(extra, taken=draw(st.just(NEVER) | st.integers(MIDNIGHTS[0], MIDNIGHTS[-1])))
        drawn.append(extra)
    return draw(st.permutations(drawn))


def sacct_text(runs, dump):
    """As `sacct -X -D -P` prints them at the time the dump is taken, with -T if it has a window."""
    columns = [name for name in [*HEADER.split("|"), "AllocCPUS"] if name not in dump.lacks]
    spell, lines = SPELLINGS[dump.spelling], ["|".join(columns)]
    for run in runs:
        start, end = max(run.start, dump.window[0]), min(run.end, dump.window[1], dump.taken)
        running = dump.taken < run.end
        row = {
            "JobID": run.job_id,
            "JobIDRaw": run.raw_id,
            "Cluster": "hill",
            "User": f"{run.account}-user",
            "Account": run.account,
            "Partition": "main",
            "QOS": "normal",
            "State": "RUNNING" if running else run.state,
            "Submit": spell(run.submit),
            "Start": spell(start),
            "End": "Unknown" if running and dump.window == (0, NEVER) else spell(end),
            "ElapsedRaw": run.elapsed(start, end),
            "AllocTRES": f"cpu={run.cpus},node=1" + f",gres/gpu={run.gpus}" * bool(run.gpus),
            "AllocCPUS": run.cpus,
            "NodeList": "n1",
        }
        if start < end and not (row["End"] == "Unknown" and "ElapsedRaw" in dump.lacks):
            lines.append("|".join(str(row[name]) for name in columns))
    return "\n".join([*lines, ""])


def apel_text(runs):
    records = [
        f"Site: HILL\nLocalJobId: {run.raw_id}\nVO: grid\nWallDuration: {run.elapsed(run.start, run.end)}\n"
        f"CpuDuration: 0\nProcessors: {run.cpus}\nStartTime: {run.start}\nEndTime: {run.end}\n%%\n"
        for run in runs
    ]
    return "".join(["APEL-individual-job-message: v0.3\n", *records])


def report(centre, site, runs, dump):
    path = centre.write(apel_text(runs) if dump.source == "feed" else sacct_text(runs, dump))
    if dump.source == "probe":
        readings = unpacked(files.read_file(str(path), ReadOptions(site, PARIS)))
        records = [reading for reading in readings if isinstance(reading, UsageRecord)]
        for record in records:
            record.origin = ORIGIN_PROBE
        centre.send(records=records)
    else:
        # The examples share one set of books, where each would be refused as the twin of an earlier one.
        force = ["--force"] if centre.settings.opensearch else []
        centre.run("import", path, "--site", site, "--timezone", "Europe/Paris", *force)


def check(centre, site, runs, reports):
    for dump in reports:
        report(centre, site, runs, dump)

    truth = Counter()
    for run in runs:
        elapsed = run.elapsed(run.start, run.end)
        truth[run.account, "runs"] += 1
        truth[run.account, "cpu_seconds"] += run.cpus * elapsed
        truth[run.account, "gpu_seconds"] += run.gpus * elapsed
    rows = centre.rows("usage", "--by", "project", "--site", site)
    assert {(row["project"], name): row[name] for row in rows for name in list(row)[1:]} == dict(truth)
    assert all(row["user"] and row["partition"] for row in centre.rows("jobs", "--site", site))


def examples(number):
    return settings(
        max_examples=number, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )


@seed(13)
@examples(100)
@given(true_runs(), dumps())
def test_any_mix_of_reports_gives_the_true_totals_in_sqlite(tmp_path_factory, runs, reports):
    centre = Centre(tmp_path_factory.mktemp("books"))
    try:
        check(centre, "north", runs, reports)
    finally:
        centre.close()


@pytest.mark.servers
def test_any_mix_of_reports_gives_the_true_totals_in_opensearch(streaming):
    sites = count()

    @seed(14)
    @examples(15)
    @given(true_runs(), dumps())
    def check_an_example(runs, reports):
        check(streaming, f"site{next(sites)}", runs, reports)

    check_an_example()
    streaming.run("verify")
