"""The tables of roles in the docs, against the routes and against what each RPC really writes."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import pytest
from google.protobuf.message_factory import GetMessageClass

from gridtally.api import routing
from gridtally.app.features import FEATURES
from gridtally.ledger.context import Caller
from gridtally.ledger.visibility import ROLES
from gridtally.people.sign_in.service import register_portal
from gridtally_probe.errors import AccessError, NotFoundError
from gridtally_probe.wire.elastic_pb2 import SetCampaignRequest
from gridtally_probe.wire.requests_pb2 import MakeRequestRequest
from tests.api.rig import populate

DOCS = Path(__file__).parents[3] / "docs"
PAGE = (DOCS / "how-to/access.md").read_text() + (DOCS / "reference/api.md").read_text()
METHODS = {method.name: method for service in routing.services() for method in service.methods}
CALLERS = {
    "auditor": Caller("finance", "auditor"),
    "user": Caller("lea", "user", login="lea"),
    "leader": Caller("lea", "leader", login="lea"),
    "probe": Caller("probe", "probe", site="north"),
    "peer": Caller("hub", "peer", projects=frozenset({"astro"})),
}
START = 1_780_000_000
RECORD = {"site": "north", "cluster": "alpha", "local_id": "77", "job_id": "77", "submit_time": START}
RECORD |= {"scheduler": "SCHEDULER_SLURM", "user": "lea", "account": "astro"}
RECORD["attempts"] = [
    {"start_time": START, "end_time": START + 9, "wall_seconds": 9, "allocated": {"cpus": 1}}
]
CAMPAIGN = {"project": "astro", "target_events": 1000, "work_per_event": "0.001"}
CASE = {"decision": {"reason": "a paper is due"}}
# Requests that do all that their RPC can. For the others an empty one does.
REQUESTS = {
    "SetCampaign": CAMPAIGN | {"name": "second"},
    "SizeJob": {"campaign": "first", "power": "1", "seconds": 60, "job": {"record": RECORD}},
    "ReportEvents": {"campaign": "first", "events": 5, "job": {"record": RECORD}},
    "Submit": {"batch": {"format_version": 2, "records": [RECORD]}},
    "Compare": {"records": [RECORD]},
    "QuoteJob": {"record": RECORD},
    "ExplainJob": {"job_id": "3"},
    "GetInvoice": {"month": "2026-03"},
    "ListCustomerInvoices": {"period": "2026-03"},
    "ListJournal": {"project": "astro"},
    "GetDailyCharges": {"by": "project"},
    "GetProjectHistory": {"project": "astro"},
    "AddMembers": {"project": "astro", "logins": ["newcomer"]},
    "CapMember": {"project": "astro", "login": "lea", "percent": "50"},
    "RemoveMembers": {"project": "astro", "logins": ["ann"]},
    "MakeRequest": {"kind": "hours", "project": "astro", "terms": {"hours": "5"}} | CASE,
    "ListMembers": {"project": "astro"},
    "ExportPerson": {"login": "ann"},
    "ShowRegistry": {"kind": "projects"},
    "GetParts": {"with_grants": True},
}
NOT_CHANGES = {"portal-pass", "installation"}
"""The caller's own way to sign in, and the installation's id, which is made on first use."""


def rows_under(heading):
    """By role, the other cells of the first table."""
    table = re.search(r"(^\|.*\n)+", PAGE.partition(f"# {heading}\n")[2], re.MULTILINE)[0]
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines()[2:]]
    return {role.strip("`"): cells for role, *cells in rows}


def rpcs_in(cell):
    return set(re.findall(r"`([A-Z]\w+)`", cell))


def open_to(role):
    return {name for name, method in METHODS.items() if role in routing.route_of(FEATURES, method).roles}


def ask(centre, caller, request):
    answer = routing.answer(FEATURES, centre.service.context_for(caller), request)
    return next(answer) if isinstance(answer, Iterator) else answer


def test_the_docs_list_the_rpcs_of_each_role():
    assert set(rows_under("Roles")) == set(ROLES)
    rows = {role: cell for role, [cell] in rows_under("RPCs").items()}
    assert set(rows) == set(CALLERS)
    for role, cell in rows.items():
        inherited = rpcs_in(rows["user"]) if cell.startswith("A user's") else set()
        withheld = rpcs_in("".join(re.findall(r"except `\w+`", cell)))
        assert (inherited | rpcs_in(cell)) - withheld == open_to(role), role
    assert open_to("operator") == set(METHODS)


@pytest.mark.parametrize("role", CALLERS)
def test_a_role_changes_only_what_the_docs_say(embedded, role, monkeypatch):
    populate(embedded).run("refund", "--job", 2, "--reason", "leaves astro some hours")
    embedded.run("grant", "add", "--project", "astro", "--category", "CPU", "--hours", 99, "--reason", "more")
    ask(embedded, Caller("maria", "operator"), SetCampaignRequest(name="first", **CAMPAIGN))
    register_portal(embedded.books, "http://localhost:7480")
    wish = MakeRequestRequest(kind="hours", project="astro", terms={"hours": "9"}, **CASE)
    number = ask(embedded, CALLERS["leader"], wish).outcome.journal_number
    requests = REQUESTS | {"WithdrawRequest": {"number": number} | CASE}
    store, written = embedded.books.store, {}

    def watch(action):
        original = getattr(store, action)

        def watched(*arguments):
            kind = "runs" if action == "put_runs" else arguments[0]
            if arguments[-1] and kind not in NOT_CHANGES:
                written.setdefault(name, set()).add(kind)
            return original(*arguments)

        monkeypatch.setattr(store, action, watched)

    for action in ("put", "delete", "put_runs"):
        watch(action)
    for name in sorted(open_to(role), reverse=True):  # A job is sized before it reports.
        request = GetMessageClass(METHODS[name].input_type)(**requests.get(name, {}))
        with pytest.raises(NotFoundError, match="no peer") if name == "ListPeerJobs" else nullcontext():
            ask(embedded, CALLERS[role], request)

    _, changes, journal = rows_under("Roles")[role]
    assert set(written) == rpcs_in(changes)
    assert {name for name, kinds in written.items() if "journal" in kinds} == rpcs_in(journal)
    assert {
        name for name in open_to(role) if "decision" in METHODS[name].input_type.fields_by_name
    } == rpcs_in(journal)


def test_a_leader_sets_the_campaigns_of_no_project_but_those_she_leads(embedded):
    populate(embedded)
    ask(
        embedded,
        Caller("maria", "operator"),
        SetCampaignRequest(name="theirs", **CAMPAIGN | {"project": "bio"}),
    )
    for request in (
        SetCampaignRequest(name="new", **CAMPAIGN | {"project": "bio"}),
        SetCampaignRequest(name="theirs", closed=True),
    ):
        with pytest.raises(AccessError, match="a leader of bio"):
            ask(embedded, CALLERS["leader"], request)
