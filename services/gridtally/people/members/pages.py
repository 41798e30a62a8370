"""A project's members with their use and their caps, and the forms that add and remove them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import flask

from gridtally.api.routing import AUDITORS, OPERATORS
from gridtally.values.amounts import TIB_HOURS
from gridtally.web.forms import OPTIONAL_REASON, Form, Input, Values, form_route, project_link, words
from gridtally.web.listings import Field, amount, listing, text
from gridtally.web.page import Page, Visit
from gridtally.web.tables import Link
from gridtally_probe.wire import members_pb2 as wire
from gridtally_probe.wire.query_pb2 import Balance, GetBalancesRequest, GetBalancesResponse

PAGE = Page("", order=0, roles=AUDITORS | {"leader"})
EDITORS = OPERATORS | {"leader"}


@PAGE.offer("Members and caps", "project")
@PAGE.route("/members")
def members(visit: Visit) -> str:
    project = visit.text("project")
    rows = visit.ask(wire.ListMembersRequest(project=project), wire.ListMembersResponse).members
    balances = visit.ask(
        GetBalancesRequest(projects=[project], with_users=True), GetBalancesResponse
    ).balances
    may_edit = visit.caller.role in EDITORS

    def link(endpoint: str, label: Callable[[wire.Member], str], member: wire.Member) -> Link:
        return Link(label(member), flask.url_for(endpoint, project=project, login=member.login))

    fields: list[Field[wire.Member]] = [
        text("Login", lambda member: member.login),
        *([text("Name", lambda member: member.name)] if any(member.name for member in rows) else []),
        text("Role", _role),
        *(_used(balance) for balance in balances if balance.users and balance.unit != TIB_HOURS),
        Field(
            "Cap",
            _caps,
            partial(link, "cap_member", lambda member: _caps(member) or "Set cap") if may_edit else None,
        ),
    ]
    if may_edit:
        remove = partial(link, "remove_member", lambda _: "Remove")
        fields.append(Field("Membership", lambda member: member.to_date, remove, only="page"))
    table = listing(visit, "Members", fields, rows, empty="Nobody is listed in this project.", key="members")
    return visit.render("members.html", project=project_link(project), table=table)


def _role(member: wire.Member) -> str:
    days = (("from", member.from_date), ("until", member.to_date))
    return " ".join([member.role, *(f"{word} {day}" for word, day in days if day)])


def _used(balance: Balance) -> Field[wire.Member]:
    net = {share.user: share.used_millis - share.refunded_millis for share in balance.users}
    return amount(f"{balance.category} used", lambda member: net.get(member.login, 0))


def _caps(member: wire.Member) -> str:
    return ", ".join(f"{size} of {category}" for category, size in sorted(member.caps.items()))


@PAGE.offer("Add members, or change a role", "members")
@form_route(PAGE, "/members/add", EDITORS)
def add_members(visit: Visit) -> Form:
    project = visit.text("project")

    def request(values: Values) -> wire.AddMembersRequest:
        terms: dict[str, Any] = {"role": values["role"], "from_date": values["from"], "to_date": values["to"]}
        return wire.AddMembersRequest(project=project, logins=words(values["logins"]), **terms)

    roles = {"": "Member, but a leader stays one", "leader": "Leader", "member": "Member only"}
    inputs = [
        Input("logins", "Logins", "Separate them with commas or spaces.", required=True),
        Input("role", "Role", options=roles),
        Input("from", "First day", "By default it is today.", "date"),
        Input("to", "Last day", "By default there is none.", "date"),
        OPTIONAL_REASON,
    ]
    return Form(
        f"Add members to {project}", inputs, request, flask.url_for("members", project=project), project
    )


@form_route(PAGE, "/members/remove", EDITORS)
def remove_member(visit: Visit) -> Form:
    project, login = visit.text("project"), visit.text("login")
    hint = "By default they leave now. Their earlier jobs stay as they were charged."
    return Form(
        f"Remove {login} from {project}",
        [Input("from", "First day without them", hint, "date"), OPTIONAL_REASON],
        lambda values: wire.RemoveMembersRequest(project=project, logins=[login], from_date=values["from"]),
        flask.url_for("members", project=project),
        project,
    )
