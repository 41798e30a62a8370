"""Converts the registry to and from the flat tables of CSV files, SQL queries and `registry show`."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from gridtally.ledger.site import registry as model
from gridtally.spreadsheets.columns import LABEL
from gridtally.values.models import F, StrictModel, describe_errors
from gridtally.values.parsing import Name, number_text
from gridtally_probe.errors import InputError
from gridtally_probe.hostlists import expand_hosts

_SCORE = ("score", "from", "to")
_PERIOD = ("group", "experiment", "from", "to")
COLUMNS = {
    "users": ("login", "name", "email", "group", "default_project", "projects"),
    "groups": ("group", "title", "experiment", "job_defaults", "administrators"),
    "experiments": ("experiment", "title", "administrators"),
    "projects": (
        *("project", "title", "number", "group", "experiment", "leaders", "members", "job_defaults"),
        *("labels", "from", "to"),
    ),
    "memberships": ("project", "login", "role", "from", "to"),
    "aliases": ("alias", "project", "from", "to"),
    "hosts": ("hosts", "site", "hardware", "owner", "shared", *_SCORE),
    "hardware": ("hardware", "cores", "cpus_per_core", "gpus", "memory_gib", *_SCORE),
    "virtual-machines": ("vm", "host", "from", "until"),
}
_ROLES = {
    "leaders": ("leader", "pi", "manager", "owner", "coordinator", "yes", "y", "true", "1", "x"),
    "members": ("member", "user", "no", "n", "false", "0", ""),
}
_NAME: TypeAdapter[str] = TypeAdapter(Name)


class TableRow(NamedTuple):
    kind: str
    place: str
    cells: Mapping[str, str]
    """Empty cells are left out."""


def from_rows(rows: Iterable[TableRow]) -> model.Registry:
    """Builds a registry from rows. The order of the rows does not matter."""
    builder = _RegistryBuilder()
    for row in rows:
        builder.add(row)
    return builder.registry()


class _RegistryBuilder:
    def __init__(self) -> None:
        self._entries: dict[str, dict[tuple[str, ...], TableRow]] = {kind: {} for kind in COLUMNS}
        self._lists: dict[tuple[str, ...], dict[str, set[Any]]] = {}
        self._periods: dict[str, list[model.ProjectPeriod]] = {}
        self._machines: set[model.VirtualMachine] = set()

    def add(self, row: TableRow) -> None:
        cells = dict(row.cells)
        if row.kind == "virtual-machines":
            cells["name"], cells["host"] = _name(row, cells.pop("vm", ""), "vm"), cells.get("host", "")
            machine = _validate(model.VirtualMachine, row, cells)
            start, end = machine.start, machine.end
            if start and end and bool(start.tzinfo) == bool(end.tzinfo) and end < start:
                raise InputError(f"{row.place}: until: {end} is before `from`, {start}")
            self._machines.add(machine)
        elif row.kind == "memberships":
            role = cells.get("role", "")
            part = next((part for part, words in _ROLES.items() if role.lower() in words), None)
            if not part:
                raise InputError(f"{row.place}: role: {role[:40]!r} is neither leader nor member")
            project, login = cells.pop("project", ""), _name(row, cells.get("login", ""), "login")
            if "from" in cells or "to" in cells:
                period = _validate(model.MemberPeriod, row, cells | {"role": part.removesuffix("s")})
                self._add_to_project(row, project, "memberships", period)
            else:
                self._add_to_project(row, project, part, login)
        elif row.kind == "aliases":
            project, cells["name"] = cells.pop("project", ""), _name(row, cells.pop("alias", ""), "alias")
            self._add_to_project(row, project, "aliases", _validate(model.Alias, row, cells))
        else:
            self._add_entry(row, cells)

    def _add_entry(self, row: TableRow, cells: dict[str, str]) -> None:
        """Merges a row into its entry. An SQL join or a list of dated scores has several rows for one."""
        column = COLUMNS[row.kind][0]
        name = cells.pop(column, "")
        key = (name, cells.get("site", "")) if row.kind == "hosts" and name else (_name(row, name, column),)
        for part in ("leaders", "members"):
            for login in re.findall(r"[^,;\s]+", cells.pop(part, "")):
                self._add_to_project(row, name, part, _name(row, login, part))
        for login in re.findall(r"[^,;\s]+", cells.pop("administrators", "")):
            lists = self._lists.setdefault((row.kind, *key), {})
            lists.setdefault("administrators", set()).add(_name(row, login, "administrators"))
        for project in re.findall(r"[^,;\s][^,;]*", cells.pop("projects", "")):
            self._add_to_project(row, project.strip(), "members", name)
        if row.kind == "projects":
            labels = _pairs(row, "labels", cells.pop("labels", ""))
            cells |= {LABEL + label: text for label, text in labels.items()}
            if "from" in cells or "to" in cells:
                fields = [field for field in cells if field.startswith(LABEL) or field in _PERIOD]
                terms = _with_labels({field: cells.pop(field) for field in fields})
                period = _validate(model.ProjectPeriod, row, terms)
                if period.group or period.experiment or period.labels:
                    self._periods.setdefault(name, []).append(period)
        if dated := {field: cells.pop(field) for field in _SCORE if field in cells}:
            score = _validate(model.Score, row, dated)
            scores = self._lists.setdefault((row.kind, *key), {}).setdefault("scores", set())
            if any(other.start == score.start and other != score for other in scores):
                raise InputError(f"{row.place}: score: {name[:100]} has another score with the same `from`")
            scores.add(score)
        known = self._entries[row.kind].get(key, row._replace(cells={}))
        for field, value in cells.items():
            if known.cells.get(field, value) != value:
                raise InputError(f"{row.place}: {field}: {name[:100]} has another value at {known.place}")
        self._entries[row.kind][key] = known._replace(cells={**known.cells, **cells})

    def _add_to_project(self, row: TableRow, project: str, part: str, item: object) -> None:
        # Jobs under the account abc@cpu go to the project abc, so its members must too.
        key = ("projects", _name(row, project.partition("@")[0], "project"))
        self._lists.setdefault(key, {}).setdefault(part, set()).add(item)

    def registry(self) -> model.Registry:
        for kind, *key in self._lists:
            self._entries[kind].setdefault(tuple(key), TableRow(kind, "", {}))
        models: dict[str, type[StrictModel]] = {
            "users": model.User,
            "groups": model.Group,
            "experiments": model.Experiment,
            "projects": model.Project,
            "hardware": model.Hardware,
        }
        parts: dict[str, object] = {
            kind: {key[0]: self._build_entry(model_type, kind, key) for key in sorted(self._entries[kind])}
            for kind, model_type in models.items()
        }
        hosts = [
            self._build_entry(model.Hosts, "hosts", key, names=key[0])
            for key in sorted(self._entries["hosts"])
        ]
        # The later entry counts, so a row for one host outranks the row for its whole range.
        parts["hosts"] = tuple(sorted(hosts, key=lambda entry: -len(expand_hosts(entry.names))))
        parts["virtual_machines"] = tuple(sorted(self._machines, key=str))
        return model.Registry().model_copy(update=parts)

    def _build_entry(self, model_type: type[F], kind: str, key: tuple[str, ...], **more: str) -> F:
        row = self._entries[kind][key]
        fields = _with_labels({**row.cells, **more})
        if text := row.cells.get("job_defaults"):
            fields["job_defaults"] = _pairs(row, "job_defaults", text)
        if kind == "projects":
            fields["history"] = sorted(self._periods.get(key[0], ()), key=str)
        lists = self._lists.get((kind, *key), {})
        return _validate(
            model_type, row, fields | {part: sorted(items, key=str) for part, items in lists.items()}
        )


def _pairs(row: TableRow, column: str, text: str) -> dict[str, str]:
    # A label's value may have a semicolon of its own.
    separator = r";(?=[^;=]*=|\s*$)" if column == "labels" else ";"
    pairs = [pair.partition("=") for pair in re.split(separator, text) if pair.strip()]
    if not all(sign for _, sign, _ in pairs):
        raise InputError(f"{row.place}: {column}: write them as NAME=VALUE; NAME=VALUE")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _with_labels(cells: Mapping[str, str]) -> dict[str, object]:
    fields: dict[str, object] = {name: text for name, text in cells.items() if not name.startswith(LABEL)}
    labels = {name.removeprefix(LABEL): text for name, text in sorted(cells.items()) if name not in fields}
    return fields | {"labels": labels} if labels else fields


def _validate(model_type: type[F], row: TableRow, fields: Mapping[str, object]) -> F:
    try:
        return model_type.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{row.place}: {describe_errors(error).replace('this key', 'a value')}") from None


def _name(row: TableRow, name: str, column: str) -> str:
    try:
        return _NAME.validate_python(name)
    except ValidationError:
        cause = "a name has at most 100 characters, on one line" if name else "a value is required"
        raise InputError(f"{row.place}: {column}: {cause}") from None


def parts_in(kind: str, columns: Collection[str]) -> set[str]:
    """Returns the parts of the registry that a table with these columns supplies."""
    if kind == "memberships":
        return {"members", "memberships", *(["leaders"] if "role" in columns else [])}
    lists = {"members": "members", "leaders": "leaders", "projects": "members"}
    return {kind, *(part for column, part in lists.items() if column in columns)}


def with_roles_kept(old: model.Registry, new: model.Registry) -> model.Registry:
    """Keeps the old leaders who are still members, for tables that list people without roles."""
    projects = dict(new.projects)
    for name in new.projects.keys() & old.projects.keys():
        staying = tuple(login for login in old.projects[name].leaders if login in projects[name].members)
        projects[name] = projects[name].model_copy(update={"leaders": staying})
    return new.model_copy(update={"projects": projects})


def replace_parts(old: model.Registry, new: model.Registry, parts: Collection[str]) -> model.Registry:
    """Returns the old registry, with the named parts taken from the new one."""
    if "members" in parts:  # Whoever is absent from a list of members leaves, also a leader.
        parts = {*parts, "leaders"}
    lists = {"members", "leaders", "memberships", "aliases"}
    projects = {}
    for name, project in old.projects.items():
        kept = {key: value for key, value in project if (key if key in lists else "projects") not in parts}
        if "projects" not in parts or any(kept.values()):
            projects[name] = model.Project().model_copy(update=kept)
    others = {key: value for key, value in old if key.replace("_", "-") not in parts}
    return model.combine([model.Registry().model_copy(update=others | {"projects": projects}), new])


def shown_columns(kind: str) -> Sequence[str]:
    return [column for column in COLUMNS[kind] if column != "projects"]


def to_rows(registry: model.Registry, kind: str) -> list[tuple[str, ...]]:
    """Returns the sorted rows of one kind of table, with the columns of `shown_columns`."""
    columns = shown_columns(kind)
    return sorted({tuple(_text(record.get(name)) for name in columns) for record in _records(registry, kind)})


def _records(registry: model.Registry, kind: str) -> Iterator[dict[str, Any]]:
    key = COLUMNS[kind][0]
    if kind == "memberships":
        for name, project in registry.projects.items():
            for login in {*project.members, *project.leaders}:
                yield {key: name, "login": login, "role": "leader" if login in project.leaders else "member"}
            yield from ({key: name} | period.model_dump() for period in project.memberships)
    elif kind == "aliases":
        for name, project in registry.projects.items():
            yield from ({key: alias.name, "project": name} | alias.model_dump() for alias in project.aliases)
    elif kind == "virtual-machines":
        yield from ({key: machine.name} | machine.model_dump() for machine in registry.virtual_machines)
    else:
        named = (
            [(hosts.names, hosts) for hosts in registry.hosts]
            if kind == "hosts"
            else getattr(registry, kind).items()
        )
        for name, entry in named:
            fields: dict[str, Any] = {key: name} | entry.model_dump()
            yield from (fields | score for score in fields.get("scores") or [{}])
            yield from ({key: name} | period for period in fields.get("history", ()))


def _text(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case Decimal():
            return number_text(value)
        case tuple():
            return "; ".join(sorted(value))
        case dict():
            return "; ".join(f"{name}={text}" for name, text in sorted(value.items()))
        case date():
            return "" if value in (date(1970, 1, 1), date.max) else value.isoformat()
    return "" if value is None else str(value)
