"""The portal's pages on projects: all balances, and one project's grants, members and invoices."""

from gridtally.api.routing import MEMBERS
from gridtally.reports.balances import project_tables
from gridtally.reports.balances.burn_downs import burn_down
from gridtally.reports.balances.restrictions import restriction_sentences
from gridtally.web.listings import listing, plain_table
from gridtally.web.page import Page, Visit
from gridtally.web.summaries import alerts_table, balance_fields, journal_fields, outlook
from gridtally_probe.errors import InputError
from gridtally_probe.wire import portal_pb2 as wire
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.overview_pb2 import ListAllBalancesRequest, ListAllBalancesResponse

PAGE = Page("Projects", order=20, roles=MEMBERS)


@PAGE.route("/projects")
def projects(visit: Visit) -> str:
    at = visit.date("at")
    request = ListAllBalancesRequest(
        projects=visit.names("project"), categories=visit.names("category"), at=at
    )
    answer = visit.ask(request, ListAllBalancesResponse)
    rows = [*answer.all.balances, *(query.Balance(project=name) for name in answer.idle_projects)]
    empty = "There is no project yet. `gridtally grant` or a site file gives one its hours."
    table = listing(visit, "Balances", balance_fields(at), rows, empty=empty, sort="project")
    return visit.render("projects.html", warnings=answer.all.warnings, balances=table)


@PAGE.route("/project")
def project(visit: Visit) -> str:
    at = visit.date("at")
    request = query.GetBalancesRequest(projects=[_name(visit)], at=at, with_users=True, federated=True)
    answer = visit.ask(request, query.GetBalancesResponse)
    # The URL may give the project's number.
    name = next((balance.project for balance in answer.balances), _name(visit))
    history = visit.ask(wire.GetProjectHistoryRequest(project=name, at=at), wire.GetProjectHistoryResponse)
    by_category = {balance.category: balance for balance in answer.balances}
    no_balance = f"No grant is valid on {history.at}, and nothing was used without one."
    changes = journal_fields(visit, "Change")
    return visit.render(
        "project.html",
        name=name,
        history=history,
        answer=answer,
        restrictions=list(restriction_sentences(answer.balances)),
        outlook=outlook,
        balances=plain_table(balance_fields(at)[1:], answer.balances, no_balance),
        grants=project_tables.grants_table(visit, name, history.at),
        members=project_tables.members_table(visit, history.members, answer.balances),
        refunds=project_tables.refunds_table(visit, name),
        journal=listing(visit, "History", changes, history.journal, empty="", key="history", size=25),
        alerts=alerts_table(visit, query.Selection(projects=[name])),
        invoices=project_tables.invoices_table(visit, name, history.at[:7]),
        burn_downs=[
            burn_down(by_category[burn.category], burn)
            for burn in history.burn_downs
            if burn.category in by_category
        ],
    )


def _name(visit: Visit) -> str:
    if not visit.text("name"):
        raise InputError("name a project, or choose one under Projects")
    return visit.text("name")
