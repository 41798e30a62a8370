"""What the pages on cuts of usage share: the figures' names, and links to what is behind a row."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import flask
from more_itertools import map_reduce

from gridtally.ledger.requests import day_from
from gridtally.ledger.visibility import STAFF
from gridtally.reports.usage.rules.dimensions import CALENDAR, LABEL
from gridtally.values.days import day_text
from gridtally.values.money import decimals_of
from gridtally.web.formatting import duration, number, percent
from gridtally.web.listings import Field
from gridtally.web.page import Visit
from gridtally.web.parameters import DIMENSIONS, NONE
from gridtally.web.tables import Link
from gridtally_probe.wire import query_pb2 as query

FILTERS = ("site", "cluster", "project", "user", "category", *DIMENSIONS, "label")
_LABELS = {
    "runs": "Runs",
    "cpu_hours": "CPU hours",
    "gpu_hours": "GPU hours",
    "active_users": "Active users",
    "mean_wait_seconds": "Mean wait",
    "cpu_utilisation_percent": "CPU utilisation",
    "gpu_utilisation_percent": "GPU utilisation",
    "cpu_capacity_hours": "CPU hours offered",
    "gpu_capacity_hours": "GPU hours offered",
    "wasted_cpu_hours": "Idle CPU hours",
    "cpu_efficiency_percent": "CPU efficiency",
    "wasted_gpu_hours": "Idle GPU hours",
    "gpu_efficiency_percent": "GPU efficiency",
    "unused_memory_gib_hours": "Unused GiB-hours",
    "memory_efficiency_percent": "Memory efficiency",
    "time_limit_used_percent": "Time limit used",
    "failed_runs": "Failed runs",
    "failed_cpu_hours": "Failed CPU hours",
    "failed_gpu_hours": "Failed GPU hours",
    "measured_runs_percent": "Runs measured",
    "energy_kwh": "Energy, kWh",
    "estimated_energy_kwh": "Of which estimated",
    "whole_node_energy_kwh": "Left out: nodes of unknown size, kWh",
    "facility_energy_kwh": "With the building, kWh",
    "co2e_kg": "CO₂e, kg",
    "cost": "Cost",
    "wasted_cost": "Wasted cost",
}


def _currency(name: str) -> str:
    return name.partition("cost_")[2]


def figure_label(name: str) -> str:
    if currency := _currency(name):
        return f"{_LABELS[name.removesuffix(f'_{currency}')]}, {currency}"
    return _LABELS.get(name, name)


def figure_of(row: query.UsageRow, name: str) -> float | None:
    """Returns a figure by its column's name, or None if it is unknown."""
    if name == "runs":
        return row.runs
    if name in ("cpu_hours", "gpu_hours"):
        return round((row.cpu_seconds if name == "cpu_hours" else row.gpu_seconds) / 3600, 6)
    if name not in row.figures:
        return None
    return int(row.figures[name]) if name in ("active_users", "failed_runs") else round(row.figures[name], 6)


def figure_text(name: str, value: float | None) -> str:
    if value is None:
        return "unknown"
    if currency := _currency(name):
        return f"{value:z,.{decimals_of(currency)}f}"
    if name.endswith("_percent"):
        return percent(value, 100)
    return duration(value) if name.endswith("_seconds") else number(value)


def figure_field(name: str) -> Field[query.UsageRow]:
    def cell(row: query.UsageRow) -> str:
        value = figure_of(row, name)
        has_no_gpus = value is None and "gpu" in name and not row.gpu_seconds
        return "" if has_no_gpus else figure_text(name, value)

    return Field(figure_label(name), lambda row: figure_of(row, name), cell, "number", name)


def dimension_label(name: str) -> str:
    if name.startswith(LABEL):
        return name.removeprefix(LABEL).replace("_", " ").capitalize()
    return {"qos": "QOS", "state": "End state", "owner": "Slot owner"}.get(name, name.capitalize())


def peer_warnings(coverage: query.Coverage) -> list[str]:
    return [f"the usage of {peer} is missing, wholly or in part" for peer in coverage.missing]


class RowLinks:
    """Makes links that keep the page's filters and dates, narrowed to one row."""

    def __init__(self, visit: Visit, period: query.Selection, by: Sequence[str]) -> None:
        self._visit, self._by, self._led = visit, by, visit.led_projects()
        self.days = range(day_from(period.from_date, 0), day_from(period.to_date, 0) + 1)
        self._days_of = {name: map_reduce(self.days, CALENDAR[name]) for name in by if name in CALENDAR}
        self._given = map_reduce(visit.given(), lambda pair: pair[0], lambda pair: pair[1].strip())

    def filters(self, keys: Sequence[str] = ()) -> dict[str, Any]:
        """Without keys, these are the filters of the whole page."""
        wanted = {name: self._given[name] for name in FILTERS if name in self._given}
        first, last = self.days[0], self.days[-1]
        for name, key in zip(self._by, keys, strict=False):
            if name in CALENDAR:
                own = self._days_of[name].get(key, self.days)
                first, last = max(first, own[0]), min(last, own[-1])
            elif name.startswith(LABEL):
                start = f"{name.removeprefix(LABEL)}="
                others = [label for label in wanted.get("label", ()) if not label.lower().startswith(start)]
                wanted["label"] = [*others, start + (key or NONE)]
            else:
                wanted[name] = [key or NONE]
        return {**wanted, "from": day_text(first), "to": day_text(last)}

    def jobs(self, keys: Sequence[str] = (), **more: Any) -> Link | str:
        """A member sees a project's totals but only their own jobs, and the link says so."""
        wanted, caller = self.filters(keys), self._visit.caller
        projects, users = set(wanted.get("project", ())), set(wanted.get("user", ()))
        if caller.role in STAFF or users == {caller.login} or (projects and projects <= self._led):
            label = "Jobs"
        elif self._led & (projects or self._led):
            label = "Jobs I may see"
        elif not users:
            label = "My jobs"
        else:
            return ""
        return Link(label, flask.url_for("jobs", **wanted, **more))

    def lasting_url(self) -> str:
        """Returns the page's URL with its dates, so that it shows the same days tomorrow."""
        dates = {"from": day_text(self.days[0]), "to": day_text(self.days[-1])}
        return self._visit.url(**dates, days=None)

    def command(self, *words: str) -> str:
        """Returns the command that gives the page's figures, or "" if it lacks one of the filters."""
        wanted = self.filters()

        def flags() -> Iterator[str]:
            for name, values in wanted.items():
                for value in [values] if isinstance(values, str) else values:
                    yield from (f"--{name}", value.removesuffix(NONE))

        return "" if {"kind", "owner"} & {*wanted} else shlex.join(["gridtally", *words, *flags()])
