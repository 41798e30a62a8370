"""The portal's Cluster page: how full the machines are, what waits, and how finished jobs ended."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from gridtally.api.routing import AUDITORS
from gridtally.ledger.requests import day_from
from gridtally.reports.clusters.service import OUT_OF_SERVICE, STEP_SECONDS
from gridtally.reports.usage.rules.dimensions import calendar_labels
from gridtally.reports.usage.service.page_parts import figure_field, figure_of
from gridtally.web import charts
from gridtally.web.charts import ChartSeries
from gridtally.web.formatting import duration, number, percent
from gridtally.web.listings import Field, figure, listing, text
from gridtally.web.page import Page, Visit
from gridtally.web.recent import last_day_used, recent_period
from gridtally.web.tables import Badge, Meter, Number, Table, Tone
from gridtally_probe.wire import portal_pb2 as wire
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.usage_pb2 import Snapshot

PAGE = Page("Cluster", order=40, roles=AUDITORS, section="Scheduling")
ROWS = 20
_STATES: dict[str, Tone | None] = {"busy": None, "idle": None, "drained": "warn", "down": "bad"}
_LOADS = {
    "running_jobs": "Running",
    "queued_jobs": "Queued",
    "running_cpus": "CPUs",
    "queued_cpus": "CPUs queued",
    "running_gpus": "GPUs",
}


@PAGE.route("/cluster")
def cluster(visit: Visit) -> str:
    period = recent_period(visit)
    selection = query.Selection(
        sites=period.sites, clusters=period.clusters, from_date=period.from_date, to_date=period.to_date
    )
    load = visit.ask(wire.GetClusterLoadRequest(selection=selection), wire.GetClusterLoadResponse)
    finished = visit.ask(wire.GetJobProfilesRequest(selection=selection), wire.GetJobProfilesResponse)
    whole, places = _usage(visit, selection), _usage(visit, selection, "site", "cluster").rows
    clusters = [row for row in places if row.figures or row.runs or row.cpu_seconds]  # Storage has none.
    latest = [snapshot for snapshot in load.latest if snapshot.time > load.samples[-1].time - STEP_SECONDS]
    return visit.render(
        "cluster.html",
        selection=selection,
        warnings=whole.warnings,
        empty="" if clusters else _why_empty(visit, selection),
        sample=load.samples[-1] if load.samples else None,
        silent=[snapshot for snapshot in load.latest if snapshot not in latest],
        load_charts=_load_charts(visit, load.samples) if load.samples else [],
        groups=_groups(visit, latest),
        nodes=_nodes(visit, latest),
        total=whole.rows[0],
        clusters=_clusters(visit, clusters),
        utilisation=_utilisation(visit, selection, whole.rows[0]) if clusters else None,
        profiles=finished.profiles,
        profile_charts=_profile_charts(finished) if finished.profiles else [],
        outcomes=_outcomes(finished.profiles),
    )


def _why_empty(visit: Visit, selection: query.Selection) -> str:
    if last := last_day_used(visit, query.Selection(sites=selection.sites, clusters=selection.clusters)):
        return f"No job ran on these days. The latest usage is of {last}."
    return visit.why_empty("There are no jobs yet. They come from a probe, or from `gridtally import FILE`.")


def _usage(visit: Visit, selection: query.Selection, *by: str) -> query.GetUsageResponse:
    request = query.GetUsageRequest(selection=selection, by=by, measures=["utilisation"], page_size=100_000)
    return visit.ask(request, query.GetUsageResponse)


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


def _utilisation(visit: Visit, selection: query.Selection, total: query.UsageRow) -> charts.Chart:
    """Charts the share of the capacity, or the hours if no capacity is known."""
    days = range(day_from(selection.from_date, 0), day_from(selection.to_date, 0) + 1)
    step = (
        "day" if len(days) <= 35 else "week" if len(days) <= 182 else "month" if len(days) < 1100 else "year"
    )
    labels, rows = (
        calendar_labels(step, days),
        {row.keys[0]: row for row in _usage(visit, selection, step).rows},
    )
    names = {"CPUs": "cpu_utilisation_percent", "GPUs": "gpu_utilisation_percent"}
    shares = {label: name for label, name in names.items() if name in total.figures}
    series = [
        ChartSeries(label, [figure_of(rows[key], name) if key in rows else None for key in labels])
        for label, name in (shares or {"CPU hours": "cpu_hours"}).items()
    ]
    title, unit = ("Utilisation", "% of capacity") if shares else ("Allocated", "CPU hours")
    return charts.bars(title, unit, step.title(), list(labels.values()), series, False, 100 * bool(shares))


def _clusters(visit: Visit, rows: Sequence[query.UsageRow]) -> Table:
    kinds = (
        ["cpu", "gpu"]
        if any(row.gpu_seconds or row.figures.get("gpu_capacity_hours") for row in rows)
        else ["cpu"]
    )
    fields: list[Field[query.UsageRow]] = [
        text(
            "Cluster", lambda row: row.keys[1], lambda row: visit.url(site=row.keys[0], cluster=row.keys[1])
        ),
        text("Site", lambda row: row.keys[0]),
        *(
            field
            for kind in kinds
            for field in (
                figure_field(f"{kind}_hours"),
                figure_field(f"{kind}_capacity_hours"),
                figure(f"{kind.upper()} hours taken of those", partial(_hours_taken, kind)),
                figure_field(f"{kind}_utilisation_percent"),
            )
        ),
    ]
    return listing(visit, "Clusters", fields, rows, empty="", key="clusters", size=ROWS)


def _hours_taken(kind: str, row: query.UsageRow) -> float | None:
    """The jobs' hours cover the whole period, but those offered only the time that a probe has reported."""
    if (busy := row.figures.get(f"{kind}_utilisation_percent")) is None:
        return None
    return round(busy * row.figures[f"{kind}_capacity_hours"] / 100, 2)


_Counts = tuple[str, Counter[str]]


def _groups(visit: Visit, snapshots: Sequence[Snapshot]) -> Table:
    loads = defaultdict[str, Counter[str]](Counter)
    for group in (group for snapshot in snapshots for group in snapshot.groups):
        loads[group.account or "(none)"].update({name: getattr(group, name) for name in _LOADS})

    def load(name: str) -> Field[_Counts]:
        return figure(_LOADS[name], lambda row: row[1][name])

    rows = sorted(loads.items(), key=lambda row: (-row[1]["running_cpus"] - row[1]["queued_cpus"], row[0]))
    fields: list[Field[_Counts]] = [text("Group", lambda row: row[0]), *map(load, _LOADS)]
    return listing(
        visit, "Jobs by group", fields, rows, empty="Nothing is running or queued.", key="groups", size=ROWS
    )


def _nodes(visit: Visit, snapshots: Sequence[Snapshot]) -> Table:
    counts, hosts = defaultdict[str, Counter[str]](Counter), defaultdict[str, list[str]](list)
    has_sites = len({snapshot.site for snapshot in snapshots}) > 1
    for snapshot in snapshots:
        for group in snapshot.nodes:
            name = f"{f'{snapshot.site}/' * has_sites}{snapshot.cluster} {group.partition or group.owner}"
            counts[name][group.state] += group.nodes
            hosts[name] += [group.hosts] if group.state in OUT_OF_SERVICE and group.hosts else []

    def nodes(state: str) -> Field[_Counts]:
        def cell(row: _Counts) -> object:
            count, tone = row[1][state], _STATES[state]
            return Badge(number(count), tone) if count and tone else number(count)

        return Field(state.title(), lambda row: row[1][state], cell, "number")

    fields: list[Field[_Counts]] = [
        text("Nodes", lambda row: row[0]),
        *map(nodes, _STATES),
        text("Out of service", lambda row: ", ".join(hosts[row[0]])),
    ]
    empty = "The probe reports no nodes."
    return listing(visit, "Node health", fields, sorted(counts.items()), empty=empty, key="nodes", size=ROWS)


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
