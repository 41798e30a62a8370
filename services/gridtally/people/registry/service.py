"""Loads, drops and shows the tables of the registry's sources."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from gridtally.ledger.context import RequestContext
from gridtally.ledger.erasure.records import apply_erasures_to_registry
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import RegistryLoaded
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import take_page
from gridtally.ledger.site.registry import Registry, combine
from gridtally.ledger.site.site_file import SITE_NAME
from gridtally.people.registry.rules.descriptions import described_projects
from gridtally.people.registry.rules.losses import MAX_LOSS_PERCENT, refuse_losses, registry_losses
from gridtally.people.registry.rules.tables import (
    COLUMNS,
    TableRow,
    from_rows,
    parts_in,
    replace_parts,
    shown_columns,
    to_rows,
    with_roles_kept,
)
from gridtally.spreadsheets.columns import LABEL
from gridtally.spreadsheets.tables import CsvTable
from gridtally.values.amounts import count
from gridtally.values.models import suggestion
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.wire import registry_pb2 as wire
from gridtally_probe.wire.admin_pb2 import Decision

MAX_ROWS = 200_000
MAX_WARNINGS = 10


def table_message(table: CsvTable) -> wire.RegistryTable:
    rows = [wire.RegistryRow(line=line, cells=cells) for line, cells in table.rows]
    return wire.RegistryTable(kind=table.kind, name=table.name, columns=table.columns, rows=rows)


def load_request(tables: Iterable[CsvTable], source: str, decision: Decision) -> wire.LoadRegistryRequest:
    return wire.LoadRegistryRequest(decision=decision, source=source, tables=map(table_message, tables))


def load_registry(context: RequestContext, request: wire.LoadRegistryRequest) -> wire.LoadRegistryResponse:
    _check_request(request.source, request.tables)
    parsed = from_rows(row for table in request.tables for row in _rows(table))
    parts = {part for table in request.tables for part in parts_in(table.kind, table.columns)}
    response = wire.LoadRegistryResponse()

    def plan(policy: Policy) -> RegistryLoaded | str:
        old = policy.registries.get(request.source, Registry())
        incoming, warnings = apply_erasures_to_registry(policy.erased, parsed)
        if "leaders" not in parts:
            incoming = with_roles_kept(old, incoming)
        new = replace_parts(old, incoming, parts) if request.keep_others else incoming
        if not request.force:
            refuse_losses(_losses(old, new, request), "`gridtally registry import` or `sync`")
        response.Clear()
        response.warnings.extend(warnings[:MAX_WARNINGS])
        if "leaders" not in parts:
            response.warnings.extend(islice(_lost_leaders(old, new), MAX_WARNINGS))
        for kind in COLUMNS:
            old_rows, new_rows = set(to_rows(old, kind)), set(to_rows(new, kind))
            if old_rows != new_rows:
                response.changes.add(
                    kind=kind, added=len(new_rows - old_rows), removed=len(old_rows - new_rows)
                )
        if not response.changes:
            return f"registry {request.source} is unchanged"
        combined = combine((policy.registries | {request.source: new}).values())
        response.warnings.extend(
            islice(_unknown_references(policy, incoming, combined, request.tables), MAX_WARNINGS)
        )
        response.warnings.extend(_affiliation_notes(context, policy, request.source, new))
        return RegistryLoaded(source=request.source, registry=new)

    outcome = append_entry(context, request.decision, plan)
    response.outcome.CopyFrom(outcome)
    return response


def describe_projects(
    context: RequestContext, request: wire.DescribeProjectsRequest
) -> wire.DescribeProjectsResponse:
    _check_request(request.source, [request.table])
    rows = list(_rows(request.table))
    warnings: list[str] = []

    def plan(policy: Policy) -> RegistryLoaded | str:
        old = policy.registries.get(request.source, Registry())
        incoming, unknown = described_projects(rows, policy.registry)
        incoming, erased = apply_erasures_to_registry(policy.erased, incoming)
        warnings[:] = [*unknown, *erased]
        if known := sorted(policy.registry.projects):
            warnings.extend(
                f"{name} is a new project{suggestion(name, known)}"
                for name in incoming.projects
                if name not in policy.registry.projects
            )
        new = combine([old, incoming])
        for name, project in incoming.projects.items():
            if project.memberships:  # The new leaders take the place of the old.
                new.projects[name] = new.projects[name].model_copy(
                    update={"memberships": project.memberships}
                )
        if new.model_dump() == old.model_dump():
            return f"registry {request.source} is unchanged"
        warnings.extend(_affiliation_notes(context, policy, request.source, new))
        return RegistryLoaded(source=request.source, registry=new)

    outcome = append_entry(context, request.decision, plan)
    return wire.DescribeProjectsResponse(outcome=outcome, warnings=warnings)


def _affiliation_notes(context: RequestContext, policy: Policy, source: str, new: Registry) -> Iterator[str]:
    today, combined = context.books.today(policy), combine((policy.registries | {source: new}).values())
    return policy.affiliations.notes_on_moves(policy.affiliations.after(combined, today), today)


def _check_request(source: str, tables: Sequence[wire.RegistryTable]) -> None:
    if not re.fullmatch(SITE_NAME, source):
        raise InputError(
            f"the source {source[:80]!r} is not 1 to 64 letters, digits, dots, dashes or underscores; "
            "name it with --source"
        )
    if not tables or sum(len(table.rows) for table in tables) > MAX_ROWS:
        raise InputError(f"give at least one table, and at most {MAX_ROWS:,} rows in all")


def _rows(table: wire.RegistryTable) -> Iterator[TableRow]:
    _check_kind(table.kind)
    columns = list(table.columns)
    labels = {name for name in columns if name.startswith(LABEL) and table.kind == "projects"}
    if unknown := set(columns) - set(COLUMNS[table.kind]) - labels:
        raise InputError(f"{table.name}: a table of {table.kind} has no column {min(unknown)[:100]}")
    for row in table.rows:
        place = f"{table.name}:{row.line}"
        if len(row.cells) != len(columns):
            raise InputError(f"{place}: {len(row.cells)} cells for {len(columns)} columns")
        cells = zip(columns, map(str.strip, row.cells), strict=True)
        yield TableRow(table.kind, place, {name: cell for name, cell in cells if cell})


def _check_kind(kind: str) -> None:
    if kind not in COLUMNS:
        raise InputError(f"{kind[:40]!r} is not one of {', '.join(COLUMNS)}")


def _losses(old: Registry, new: Registry, request: wire.LoadRegistryRequest) -> Iterator[str]:
    columns_by_kind: dict[str, set[str]] = {}
    for table in request.tables:
        columns = ("labels" if name.startswith(LABEL) else name for name in table.columns)
        columns_by_kind.setdefault(table.kind, set()).update(columns)
    if "memberships" in columns_by_kind and "leaders" in columns_by_kind.get("projects", ()):
        columns_by_kind["memberships"].add("role")
    # Memberships also name projects, and would hide that the table of projects is empty.
    for kind in sorted(columns_by_kind.keys() - {table.kind for table in request.tables if table.rows}):
        if set(old_rows := to_rows(old, kind)) - set(to_rows(new, kind)):
            yield f"{kind} would go from {count(len(old_rows), 'row')} to 0"
    max_percent = request.max_loss_percent if request.HasField("max_loss_percent") else MAX_LOSS_PERCENT
    yield from registry_losses(old, new, columns_by_kind, max_percent)


def _lost_leaders(old: Registry, new: Registry) -> Iterator[str]:
    """Yields a warning for every leader who is dropped, which a table without roles does easily."""
    for name, project in old.projects.items():
        for login in project.leaders:
            if name not in new.projects or login not in new.projects[name].leaders:
                yield f"{login} is not listed in {name}, and so no longer leads it"


def _unknown_references(
    policy: Policy, incoming: Registry, combined: Registry, tables: Sequence[wire.RegistryTable]
) -> Iterator[str]:
    """Yields a warning for every name that no table lists: a typing error, or a table still to come."""
    people, projects = incoming.users.values(), incoming.projects.values()
    listed = {*policy.registry.projects, *policy.allocations}
    for table in tables:
        if table.kind == "projects":
            listed.update(row.cells[list(table.columns).index("project")].strip() for row in table.rows)
    experiments = {project.experiment for project in projects}
    experiments |= {group.experiment for group in incoming.groups.values()}
    references: list[tuple[str, set[str | None], set[str]]] = [
        ("hardware", {host.hardware for host in incoming.hosts}, set(combined.hardware)),
        ("site", {host.site for host in incoming.hosts}, set(policy.zones)),
        ("project", {*incoming.projects, *(user.default_project for user in people)}, listed),
        (
            "group",
            {user.group for user in people} | {project.group for project in projects},
            set(combined.groups),
        ),
        ("experiment", experiments, set(combined.experiments)),
    ]
    for noun, names, known in references:
        if known or noun == "hardware":
            for name in sorted(set(filter(None, names)) - known):
                yield f"{noun} {name} is named, but listed nowhere{suggestion(name, list(known))}"


def drop_registry(context: RequestContext, request: wire.DropRegistryRequest) -> wire.DropRegistryResponse:
    def plan(policy: Policy) -> RegistryLoaded | str:
        registry = _registry_of_source(policy, request.source)
        if request.source.startswith("site:"):
            raise InputError(f"{request.source} is a site file: change that, and apply it")
        if not any(part for _, part in registry):
            return f"registry {request.source} is empty already"
        return RegistryLoaded(source=request.source, registry=Registry())

    return wire.DropRegistryResponse(outcome=append_entry(context, request.decision, plan, needs_reason=True))


def _registry_of_source(policy: Policy, source: str) -> Registry:
    if source not in policy.registries:
        raise NotFoundError(f"the registry has no source {source}; see `gridtally registry show sources`")
    return policy.registries[source]


def show_registry(context: RequestContext, request: wire.ShowRegistryRequest) -> wire.ShowRegistryResponse:
    policy = context.books.policy()
    columns: Sequence[str]
    if request.kind == "sources":
        columns = ["source", *(kind.replace("-", "_") for kind in COLUMNS)]
        rows = [
            (source, *(str(len(to_rows(registry, kind))) for kind in COLUMNS))
            for source, registry in policy.registries.items()
            if request.source in ("", source) and any(part for _, part in registry)
        ]
    else:
        _check_kind(request.kind)
        columns = shown_columns(request.kind)
        rows = to_rows(
            _registry_of_source(policy, request.source) if request.source else policy.registry, request.kind
        )
    page_rows, token = take_page(rows, request, MAX_ROWS)
    listed = [wire.RegistryRow(cells=row) for row in page_rows]
    table = wire.RegistryTable(kind=request.kind, columns=columns, rows=listed)
    return wire.ShowRegistryResponse(table=table, next_page_token=token)
