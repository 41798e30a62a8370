"""The portal's Cluster page: how full the machines are, what waits, and how finished jobs ended."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from gridtally.api.routing import AUDITORS
from gridtally.ledger.requests import day_from
from gridtally.reports.clusters.service import OUT_OF_SERVICE
from gridtally.reports.overview.service import MAX_DAYS
from gridtally.values.days import cut_into_days, day_date, day_of, day_text
from gridtally.web import charts
from gridtally.web.charts import PERIODS, ChartSeries, steps
from gridtally.web.formatting import duration, number, percent
from gridtally.web.page import Page, Visit
from gridtally.web.tables import Badge, Column, Meter, Number, Table
from gridtally_probe.errors import InputError
from gridtally_probe.wire import portal_pb2 as wire
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.usage_pb2 import Snapshot

PAGE = Page("Cluster", order=40, roles=AUDITORS)
MAX_GROUPS = 20
_STATES = ("busy", "idle", "drained", "down")


@PAGE.route("/cluster")
def cluster(visit: Visit) -> str:
    last = day_from(visit.date("to"), day_of(visit.now, visit.zone))
    selection = query.Selection(
        sites=visit.names("site"),
        clusters=visit.names("cluster"),
        from_date=visit.date("from") or day_text(max(last - visit.number("days", 30, MAX_DAYS) + 1, 0)),
        to_date=day_text(last),
    )
    if last - day_from(selection.from_date, 0) >= MAX_DAYS:
        raise InputError(f"this page covers at most {MAX_DAYS:,} days at once")
    load = visit.ask(wire.GetClusterLoadRequest(selection=selection), wire.GetClusterLoadResponse)
    finished = visit.ask(wire.GetJobProfilesRequest(selection=selection), wire.GetJobProfilesResponse)
    return visit.render(
        "cluster.html",
        periods=PERIODS,
        selection=selection,
        sample=load.samples[-1] if load.samples else None,
        load_charts=_load_charts(visit, load.samples) if load.samples else [],
        groups=_groups(load.latest),
        nodes=_nodes(load.latest),
        profiles=finished.profiles,
        profile_charts=_profile_charts(finished) if finished.profiles else [],
        utilisation=_utilisation(visit, selection, load.capacity),
        outcomes=_outcomes(finished.profiles),
    )


def _load_charts(visit: Visit, samples: Sequence[wire.LoadSample]) -> list[charts.Chart]:
    times = [visit.moment(sample.time)[-5:] for sample in samples]

    def line(name: str, field: str) -> ChartSeries:
        return ChartSeries(name, [getattr(sample, field) if sample.clusters else None for sample in samples])

    def chart(title: str, unit: str, *series: ChartSeries) -> charts.Chart:
        return charts.lines(title, unit, "Time", times, series)

    in_service = line("In service", "available_cpus")._replace(style="dashed")
    cpus, gpus = (line("Installed", field)._replace(style="guide") for field in ("cpus", "gpus"))
    capacity = [chart("CPUs against capacity", "CPUs", line("Allocated", "allocated_cpus"), in_service, cpus)]
    if any(gpus.values):
        capacity.append(chart("GPUs against capacity", "GPUs", line("Allocated", "allocated_gpus"), gpus))
    queued = line("Queued", "queued_jobs")._replace(style="dashed")
    return [*capacity, chart("Running and queued", "jobs", line("Running", "running_jobs"), queued)]


def _utilisation(
    visit: Visit, selection: query.Selection, capacity: Sequence[wire.DayCapacity]
) -> charts.Chart:
    """Charts usage against the capacity of the days on which that is known, or else in CPUs."""
    request = query.GetUsageRequest(selection=selection, by=["day"], page_size=MAX_DAYS)
    used = {row.keys[0]: row for row in visit.ask(request, query.GetUsageResponse).rows}
    days = range(day_from(selection.from_date, 0), day_from(selection.to_date, 0) + 1)
    buckets = steps(day_date(days[0]), day_date(days[-1]))

    def series(name: str, field: str, offered: Mapping[str, int], scale: int) -> ChartSeries:
        dates = [day_text(day) for day in days]
        parts = [getattr(used[date], field) if date in used and offered.get(date) else 0 for date in dates]
        sums = zip(buckets.sums(parts), buckets.sums([offered.get(date, 0) for date in dates]), strict=True)
        return ChartSeries(name, [scale * part / whole if whole else None for part, whole in sums])

    if not any(day.date in used for day in capacity):
        start, end = 86_400 * max(days.start - 1, 0), min(86_400 * (days.stop + 1), visit.now)
        lengths = cut_into_days(start, end, visit.zone) if start < end else []
        average = series(
            "Allocated", "cpu_seconds", {day_text(day): max(seconds, 3600) for day, seconds in lengths}, 1
        )
        return charts.bars("Utilisation", "CPUs, on average", buckets.axis, buckets.labels, [average])
    shares = [
        series(name, field, offered, 100)
        for name, field in (("CPUs", "cpu_seconds"), ("GPUs", "gpu_seconds"))
        if any((offered := {day.date: getattr(day, field) for day in capacity}).values())
    ]
    unit = "% of capacity, where it is known"
    return charts.bars("Utilisation", unit, buckets.axis, buckets.labels, shares, stacked=False, top=100)


def _groups(snapshots: Sequence[Snapshot]) -> Table:
    """Lists the busiest groups, and adds up the others in one last row."""
    fields = ("running_jobs", "queued_jobs", "running_cpus", "queued_cpus", "running_gpus")
    loads = defaultdict[str, Counter[str]](Counter)
    for group in (group for snapshot in snapshots for group in snapshot.groups):
        loads[group.account or "(none)"].update({name: getattr(group, name) for name in fields})
    cpus = {name: load["running_cpus"] + load["queued_cpus"] for name, load in loads.items()}
    ranked = [(name, loads[name]) for name in sorted(loads, key=lambda name: (-cpus[name], name))]
    if len(ranked) > MAX_GROUPS:
        rest = ranked[MAX_GROUPS - 1 :]
        ranked[MAX_GROUPS - 1 :] = [(f"{len(rest):,} others", sum((load for _, load in rest), Counter()))]
    minor = [Number(label, "number minor") for label in ("CPUs queued", "GPUs")]
    return Table(
        [Column("Group", "clipped"), *map(Number, ("Running", "Queued", "CPUs")), *minor],
        [[name, *(number(load[field]) for field in fields)] for name, load in ranked],
        "Nothing is running or queued.",
    )


def _nodes(snapshots: Sequence[Snapshot]) -> Table:
    counts = defaultdict[tuple[str, str], Counter[str]](Counter)
    hosts = defaultdict[tuple[str, str], list[str]](list)
    for snapshot in snapshots:
        for group in snapshot.nodes:
            key = (snapshot.cluster, group.partition or group.owner)
            counts[key][group.state] += group.nodes
            hosts[key] += [group.hosts] if group.state in OUT_OF_SERVICE and group.hosts else []
    rows: list[list[object]] = []
    for key, nodes in sorted(counts.items()):
        drained = Badge(number(nodes["drained"]), "warn") if nodes["drained"] else "0"
        down = Badge(number(nodes["down"]), "bad") if nodes["down"] else "0"
        busy, idle = number(nodes["busy"]), number(nodes["idle"])
        rows.append([" ".join(key), busy, idle, drained, down, ", ".join(hosts[key])])
    columns = [
        Column("Nodes", "clipped"),
        *(Number(state.title()) for state in _STATES),
        Column("Out of service", "minor clipped"),
    ]
    return Table(columns, rows, "The probe reports no nodes.")


def _profile_charts(finished: wire.GetJobProfilesResponse) -> list[charts.Chart]:
    sizes = [*(f"≤{cpus}" if cpus < 1024 else f"≤{cpus // 1024}k" for cpus in finished.size_bounds), "more"]
    bounds = (duration(wait).replace(" ", "").replace("min", "m") for wait in finished.wait_bounds)
    waits = [*(f"≤{bound}" for bound in bounds), "more"]

    def by_class(labels: list[str], class_of: Callable[[wire.JobProfile], int], field: str) -> list[int]:
        sums = [0] * len(labels)
        for profile in finished.profiles:
            sums[class_of(profile)] += getattr(profile, field)
        return sums

    runs, used, measured = (
        by_class(sizes, lambda profile: profile.size_class, field)
        for field in ("runs", "used_cpu_seconds", "measured_cpu_seconds")
    )
    waited = by_class(waits, lambda profile: profile.wait_class, "runs")
    efficiency = [100 * part / whole if whole else None for part, whole in zip(used, measured, strict=True)]
    bars = [
        charts.bars("Waiting times", "runs", "Wait", waits, [ChartSeries("Runs", waited)]),
        charts.bars("Job sizes", "runs, by CPUs", "CPUs", sizes, [ChartSeries("Runs", runs)]),
    ]
    if any(measured):
        series = [ChartSeries("Used", efficiency)]
        bars.append(charts.bars("CPU efficiency", "%, by CPUs", "CPUs", sizes, series, top=100))
    return bars


def _outcomes(profiles: Sequence[wire.JobProfile]) -> Table:
    runs: Counter[str] = Counter()
    for profile in profiles:
        runs[profile.outcome.lower().replace("_", " ")] += profile.runs
    total = runs.total()
    rows = [
        [name, number(part), Meter(percent(part, total), part / total)] for name, part in runs.most_common()
    ]
    return Table(["Outcome", Number("Runs"), Number("Share")], rows)
