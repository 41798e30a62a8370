"""The portal's Sharing page: who lends slots to whom, the quotas that follow, and bad nodes."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from gridtally.api.routing import AUDITORS
from gridtally.scheduling.sharing.rules.bad_nodes import EXCLUDED, FAILING, RETURNED
from gridtally.web import charts
from gridtally.web.formatting import percent
from gridtally.web.listings import Field, amount, figure, listing, moment, share, text
from gridtally.web.page import Page, Visit
from gridtally.web.recent import last_day_used
from gridtally.web.tables import Badge, Table, Tone
from gridtally_probe.wire import sharing_pb2 as wire
from gridtally_probe.wire.query_pb2 import Selection

PAGE = Page("Sharing", order=60, roles=AUDITORS, section="Scheduling")
ROWS = 20
BARS = 8
_TONES: dict[str, Tone] = {EXCLUDED: "bad", FAILING: "warn", RETURNED: "good"}
_USES = ("own", "lent", "borrowed", "common")

Groups = Sequence[wire.GroupSharing]
GroupField = Field[wire.GroupSharing]
_NAME: GroupField = text("Group", attrgetter("group"))


@PAGE.route("/sharing")
def sharing(visit: Visit) -> str:
    # Unless a site is chosen, the page opens on the one that lends most.
    answer = max(
        (_sharing_at(visit, site) for site in visit.names("site")[:1] or visit.sites or [""]),
        key=lambda answer: (sum(group.lent_seconds for group in answer.groups), _has_owners(answer.groups)),
    )
    nodes = visit.ask(
        wire.ListBadNodesRequest(site=answer.site if visit.sites else ""), wire.ListBadNodesResponse
    ).nodes
    has_owners = _has_owners(answer.groups)
    groups = sorted(
        answer.groups if has_owners else (), key=lambda group: (-group.owned_cpus, -group.borrowed_seconds)
    )
    return visit.render(
        "sharing.html",
        answer=answer,
        has_owners=has_owners,
        use=_use(visit, groups),
        gpu_use=_gpu_use(visit, groups),
        charts=list(_charts(groups)),
        quotas=_quotas(visit, groups, answer.demand_known),
        proposals=_proposals(visit, groups),
        nodes=_nodes(visit, nodes),
        excluded=sum(node.state == EXCLUDED for node in nodes),
    )


def _sharing_at(visit: Visit, site: str) -> wire.GetSharingResponse:
    """Without dates, it takes the days that quotas go by or, if those have no usage, the last that have."""
    asked = visit.selection()
    request = wire.GetSharingRequest(site=site, from_date=asked.from_date, to_date=asked.to_date, recent=True)
    answer = visit.ask(request, wire.GetSharingResponse)
    is_used = any(getattr(group, f"{use}_seconds") for group in answer.groups for use in _USES)
    if not (is_used or asked.from_date or asked.to_date):
        request.to_date = last_day_used(visit, Selection(sites=[answer.site]))
        return visit.ask(request, wire.GetSharingResponse) if request.to_date else answer
    return answer


def _has_owners(groups: Groups) -> bool:
    return any(group.owned_cpus or group.own_seconds or group.lent_seconds for group in groups)


def _shared_cell(group: wire.GroupSharing) -> Badge | str:
    part = percent(group.shared_cpus, group.owned_cpus)
    return Badge(f"{part}, too little", "warn") if group.shares_too_little else part


_SHARED: GroupField = Field(
    "Shared",
    lambda group: 100 * group.shared_cpus / group.owned_cpus if group.owned_cpus else None,
    _shared_cell,
    "number",
)


def _hours_and_utilisation(prefix: str) -> list[GroupField]:
    def hours(use: str) -> GroupField:
        return amount(use.title(), lambda group: 1000 * getattr(group, f"{use}_{prefix}seconds"))

    busy = f"{prefix}utilisation_percent"
    return [
        *map(hours, _USES),
        share("Utilisation", lambda group: getattr(group, busy) / 100 if group.HasField(busy) else None),
    ]


def _use(visit: Visit, groups: Groups) -> Table:
    fields = [_NAME, figure("CPUs", attrgetter("owned_cpus")), _SHARED, *_hours_and_utilisation("")]
    return listing(visit, "Use of slots", fields, groups, empty="", key="use", size=ROWS)


def _gpu_use(visit: Visit, groups: Groups) -> Table | None:
    rows = [
        group
        for group in groups
        if group.owned_gpus or any(getattr(group, f"{use}_gpu_seconds") for use in _USES)
    ]
    fields = [_NAME, figure("GPUs", attrgetter("owned_gpus")), *_hours_and_utilisation("gpu_")]
    return listing(visit, "Use of GPUs", fields, rows, empty="", key="gpus", size=ROWS) if rows else None


def _charts(groups: Groups) -> Iterator[charts.Chart]:
    for title, unit, size, fields in (
        ("Lending", "CPU hours", 3600, {"Lent": "lent_seconds", "Borrowed": "borrowed_seconds"}),
        ("Ownership and quota", "CPUs", 1, {"Owned": "owned_cpus", "Quota": "quota_cpus"}),
    ):
        rows = [
            charts.ChartSeries(group.group, [getattr(group, name) / size for name in fields.values()])
            for group in groups
        ]
        if rows := [row for row in rows if any(row.values)]:
            yield charts.ranking(title, unit, "Group", list(fields), charts.largest(rows, BARS))


def _quotas(visit: Visit, groups: Groups, demand_known: bool) -> Table:
    names = ("quota", "demand", "surplus") if demand_known else ("quota",)
    fields: list[GroupField] = [
        _NAME,
        *(figure(name.title(), attrgetter(f"{name}_cpus")) for name in names),
        text("Why", attrgetter("quota_reason"), style="prose"),
    ]
    rows = [group for group in groups if group.owned_cpus or group.demand_cpus]
    empty = "Quotas need the size of the owners' nodes, which is unknown."
    return listing(visit, "Quotas", fields, rows, empty=empty, key="quotas", size=ROWS)


def _proposals(visit: Visit, groups: Groups) -> Table:
    fields: list[GroupField] = [
        _NAME,
        _SHARED,
        share("Proposed", lambda group: group.proposed_percent / 100),
        figure("CPUs", attrgetter("proposed_cpus")),
        text("Why", attrgetter("proposal_reason"), style="prose"),
    ]
    rows = [group for group in groups if group.HasField("proposed_percent")]
    if any(group.owned_cpus for group in groups):
        empty = "There is no usage on these days to base a proposal on."
    else:
        empty = (
            "A proposal needs the size of the owners' nodes. Give their `hosts` a `hardware`, or run a probe."
        )
    return listing(visit, "Proposed sharing", fields, rows, empty=empty, key="proposals", size=ROWS)


def _nodes(visit: Visit, nodes: Sequence[wire.BadNode]) -> Table:
    fields: list[Field[wire.BadNode]] = [
        text("Node", lambda node: node.node),
        Field("State", lambda node: node.state, lambda node: Badge(node.state, _TONES[node.state])),
        moment(visit, "Found", lambda node: node.found_time),
        moment(visit, "Until", lambda node: node.until_time),
        text("Why", lambda node: node.why, style="prose"),
    ]
    empty = "No node has failed many users' jobs in the last 30 days."
    return listing(visit, "Bad nodes", fields, nodes, empty=empty, key="nodes", size=ROWS)
