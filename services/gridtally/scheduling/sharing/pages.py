"""The portal's Sharing page: who lends slots to whom, the quotas that follow, and bad nodes."""

from collections.abc import Sequence

from gridtally.api.routing import AUDITORS
from gridtally.scheduling.sharing.rules.bad_nodes import EXCLUDED, FAILING, RETURNED
from gridtally.web import charts
from gridtally.web.formatting import hours, number, percent
from gridtally.web.page import Page, Visit
from gridtally.web.tables import Badge, Column, Meter, Number, Table, Tone
from gridtally_probe.errors import InputError
from gridtally_probe.wire import sharing_pb2 as wire

PAGE = Page("Sharing", order=60, roles=AUDITORS)
MAX_BARS = 8
_TONES: dict[str, Tone] = {EXCLUDED: "bad", FAILING: "warn", RETURNED: "good"}

Groups = Sequence[wire.GroupSharing]


@PAGE.route("/sharing")
def sharing(visit: Visit) -> str:
    request = wire.GetSharingRequest(
        site=visit.text("site"), from_date=visit.date("from"), to_date=visit.date("to"), recent=True
    )
    try:
        answer = visit.ask(request, wire.GetSharingResponse)
    except InputError:
        if request.site or len(visit.sites) < 2:
            raise
        # Several sites have owners: start with the first.
        request.site = visit.sites[0]
        answer = visit.ask(request, wire.GetSharingResponse)
    site = answer.site if visit.sites else ""
    nodes = visit.ask(wire.ListBadNodesRequest(site=site), wire.ListBadNodesResponse).nodes
    groups = sorted(answer.groups, key=lambda group: (-group.owned_cpus, -group.borrowed_seconds))
    has_owners = any(group.owned_cpus or group.own_seconds or group.lent_seconds for group in groups)
    return visit.render(
        "sharing.html",
        answer=answer,
        has_owners=has_owners,
        use=_use(groups),
        gpu_use=_gpu_use(groups),
        charts=_charts(groups[:MAX_BARS]) if has_owners else [],
        quotas=_quotas(groups, answer.demand_known),
        proposals=_proposals(groups),
        nodes=_nodes(visit, nodes),
        excluded=sum(node.state == EXCLUDED for node in nodes),
    )


def _share(group: wire.GroupSharing) -> Badge | str:
    text = percent(group.shared_cpus, group.owned_cpus)
    return Badge(f"{text}, too little", "warn") if group.shares_too_little else text


def _use(groups: Groups) -> Table:
    columns = [*map(Number, ("CPUs", "Shared", "Own", "Lent", "Borrowed")), Number("Common", "number minor")]
    rows = []
    for group in groups:
        seconds = (group.own_seconds, group.lent_seconds, group.borrowed_seconds, group.common_seconds)
        busy = group.utilisation_percent
        meter = Meter(percent(busy, 100), busy / 100) if group.HasField("utilisation_percent") else ""
        used = [hours(1000 * part) for part in seconds]
        rows.append([group.group, number(group.owned_cpus), _share(group), *used, meter])
    return Table([Column("Group", "clipped"), *columns, Number("Utilisation")], rows)


def _gpu_use(groups: Groups) -> Table:
    rows = []
    for group in groups:
        seconds = [getattr(group, f"{kind}_gpu_seconds") for kind in ("own", "lent", "borrowed", "common")]
        busy = group.gpu_utilisation_percent
        meter = Meter(percent(busy, 100), busy / 100) if group.HasField("gpu_utilisation_percent") else ""
        if group.owned_gpus or any(seconds):
            rows.append(
                [group.group, number(group.owned_gpus), *(hours(1000 * part) for part in seconds), meter]
            )
    columns = map(Number, ("GPUs", "Own", "Lent", "Borrowed", "Common", "Utilisation"))
    return Table([Column("Group", "clipped"), *columns], rows)


def _charts(groups: Groups) -> list[charts.Chart]:
    def chart(title: str, unit: str, per_unit: int, **fields: str) -> charts.Chart:
        series = [
            charts.ChartSeries(name, [getattr(group, field) / per_unit for group in groups])
            for name, field in fields.items()
        ]
        return charts.bars(title, unit, "Group", [group.group for group in groups], series, stacked=False)

    return [
        chart("Lending", "CPU hours", 3600, Lent="lent_seconds", Borrowed="borrowed_seconds"),
        chart("Ownership and quota", "CPUs", 1, Owned="owned_cpus", Quota="quota_cpus"),
    ]


def _quotas(groups: Groups, demand_known: bool) -> Table:
    fields = {"Quota": "quota_cpus"}
    if demand_known:
        fields |= {"Demand": "demand_cpus", "Surplus": "surplus_cpus"}
    return Table(
        [Column("Group", "clipped"), *map(Number, fields), Column("Why", "prose")],
        [
            [group.group, *(number(getattr(group, name)) for name in fields.values()), group.quota_reason]
            for group in groups
            if group.owned_cpus or group.demand_cpus
        ],
        "The size of the owners' nodes is unknown.",
    )


def _proposals(groups: Groups) -> Table:
    columns = [
        Column("Group", "clipped"),
        *map(Number, ("Shared", "Proposed", "CPUs")),
        Column("Why", "prose"),
    ]
    rows = []
    for group in groups:
        if group.HasField("proposed_percent"):
            proposed = (percent(group.proposed_percent, 100), number(group.proposed_cpus))
            rows.append([group.group, _share(group), *proposed, group.proposal_reason])
    return Table(columns, rows, "There is no usage on these days to base a proposal on.")


def _nodes(visit: Visit, nodes: Sequence[wire.BadNode]) -> Table:
    columns: list[Column | str] = [Column("Node", "clipped"), "State", Column("Found", "minor"), "Until"]
    rows = []
    for node in nodes:
        times = (visit.moment(node.found_time), visit.moment(node.until_time))
        rows.append([node.node, Badge(node.state, _TONES[node.state]), *times, node.why])
    empty = "No node has failed many users' jobs in the last 30 days."
    return Table([*columns, Column("Why", "prose")], rows, empty)
