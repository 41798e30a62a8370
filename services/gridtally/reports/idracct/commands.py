"""The programs `idracct` and `idrproj`, which print in the layout of the Jean Zay supercomputer."""

import os
from collections.abc import Iterator, Sequence
from copy import copy
from datetime import date, datetime
from itertools import groupby
from zoneinfo import ZoneInfo

import click

from gridtally.cli.installation import Installation, Program, installation_options, login, pass_installation
from gridtally.cli.options import DATE
from gridtally.cli.output import Row, output_option, say, show, warn
from gridtally.cli.peer_coverage import (
    ORIGIN_KEYS,
    PARTIAL_KEYS,
    coverage_of,
    fail_if_partial,
    local_option,
    origin_fields,
)
from gridtally.reports.balances.commands import BALANCE_COLUMNS, balance_row, fetch_balances, pooled_row
from gridtally.values.amounts import HOURS_PER_MONTH, TIB_HOURS, hours, hours_text
from gridtally_probe.output import printable
from gridtally_probe.wire import query_pb2 as query

WIDTH = 80
FRENCH = {
    "updated": "Derniere mise a jour le {}",
    "project": "PROJET {}",
    "on": " SUR {}",
    "period": "du {} au {}",
    "no grant": "sans allocation",
    "allocation": "Allocation :  {} {}",
    "members": "Compte|Proprietaire|Consommation|Nb travaux|Remboursement",
    "no user": "(sans utilisateur)",
    "totals": "Totaux",
    "used": "Utilisation",
    "summary": "Projet|Categorie|Debut|Fin|Budget|Unite|Consommation|NbTravaux|Remboursement|Utilise",
    "date": "%d-%m-%Y",
    "sites": "Site|Source|Consommation|Nb travaux|Remboursement",
    "copy": "copie du {}",
    "partial": "REPONSE PARTIELLE, pas de reponse complete de : {}",
}
ENGLISH = {
    "updated": "Last updated on {}",
    "project": "PROJECT {}",
    "on": " ON {}",
    "period": "from {} to {}",
    "no grant": "no allocation",
    "allocation": "Allocation:  {} {}",
    "members": "Login|Name|Used|Jobs|Refunded",
    "no user": "(no user)",
    "totals": "Totals",
    "used": "Used",
    "summary": "Project|Category|Start|End|Budget|Unit|Used|Jobs|Refunded|Percent",
    "date": "%Y-%m-%d",
    "sites": "Site|Source|Used|Jobs|Refunded",
    "copy": "copy of {}",
    "partial": "PARTIAL ANSWER, no full answer from: {}",
}
Labels = dict[str, str]


@click.command(
    cls=Program, params=installation_options(), context_settings={"help_option_names": ["-h", "--help"]}
)
@click.option(
    "-a", "--accounting", "categories", metavar="CATEGORY", multiple=True, help="Show only this category."
)
@click.option("-s", "--summary", is_flag=True, help="Show one line per project and category.")
@click.option("-p", "--project", "projects", multiple=True, help="A name or number.  [default: yours]")
@click.option("--at", type=DATE, help="Show the period that holds this date.  [default: today]")
@click.option("-e", "--english", is_flag=True, help="Use English labels and ISO dates.")
@click.option("--json", "as_json", is_flag=True, help="The same as --output json.")
@local_option
@output_option
@pass_installation
def idracct(
    installation: Installation,
    categories: tuple[str, ...],
    summary: bool,
    projects: tuple[str, ...],
    at: str | None,
    english: bool,
    as_json: bool,
    local: bool,
    output: str,
) -> None:
    """Show the hours allocated to each of your projects, and what each member has used."""
    request = query.GetBalancesRequest(
        projects=projects, categories=categories, at=at, with_users=True, login=login(), federated=not local
    )
    response = fetch_balances(installation.client, request)
    if as_json or output != "table":
        _show_rows(response, "json" if as_json else output, summary)
    else:
        click.echo("\n".join(report(response, summary=summary, english=english)))
        if not response.balances:
            warn(
                f"no allocation and no usage {f'on {at}' if at else 'today'}; --at DATE shows another period"
            )
    warn(*response.warnings)
    fail_if_partial(response.coverage.missing)


def _show_rows(response: query.GetBalancesResponse, output: str, summary: bool) -> None:
    coverage, by_user = coverage_of(response), output == "csv" and not summary
    rows: list[Row] = []
    for balance in response.balances:
        row = {**balance_row(balance), **pooled_row(balance, coverage, output)}
        row["number"] = balance.project_number
        if not by_user:
            rows.append(row | {"runs": _runs(balance), "users": list(map(_user_row, balance.users))})
        elif coverage:
            rows += [
                row | origin_fields(coverage, share.site) | _user_row(user)
                for share in balance.sites
                for user in share.users
            ]
        else:
            rows += [row | _user_row(user) for user in balance.users]
    if by_user:
        columns = ["project", "number", "category", "user", "name", "runs", "used_hours", "refunded_hours"]
        show(rows, [*columns, *(["site", *ORIGIN_KEYS, *PARTIAL_KEYS] if coverage else [])], output)
    else:
        columns = [*BALANCE_COLUMNS, "number", "runs", *([] if summary else ["users"])]
        show(rows, [*columns, *(["sites", *PARTIAL_KEYS] if coverage else [])], output)


def _user_row(user: query.UserShare) -> dict[str, object]:
    figures = {"used_hours": hours(user.used_millis), "refunded_hours": hours(user.refunded_millis)}
    return {"user": user.user, "name": user.name, "runs": user.runs} | figures


def report(
    response: query.GetBalancesResponse, *, summary: bool = False, english: bool = False
) -> Iterator[str]:
    labels, shown = ENGLISH if english else FRENCH, list(map(_in_months, response.balances))
    yield labels["updated"].format(
        _moment(response.updated_time, response, labels) if response.updated_time else "-"
    )
    if response.coverage.missing:
        yield printable(labels["partial"].format(", ".join(response.coverage.missing)))
    if summary:
        yield from map(printable, _summary(shown, labels))
        return
    for number, (_, group) in enumerate(groupby(shown, key=lambda balance: balance.project)):
        balances = list(group)
        first = balances[0]
        title = labels["project"].format(first.project_number or first.project)
        title += labels["on"].format(", ".join(first.site_titles)) if first.site_titles else ""
        yield from [""] * bool(number)
        yield from ("#" * WIDTH, "", printable(title).center(WIDTH).rstrip(), "#" * WIDTH)
        for position, balance in enumerate(balances):
            yield from [""] * bool(position)
            yield from map(printable, _category(balance, labels))
            yield from map(printable, _sites(balance, response, labels))


def _in_months(balance: query.Balance) -> query.Balance:
    """Returns storage in TiB-months, and without its one nameless user. Other balances stay as they are."""
    if balance.unit != TIB_HOURS:
        return balance
    scaled = copy(balance)
    scaled.unit, scaled.granted_millis = "TiB-mo", balance.granted_millis // HOURS_PER_MONTH
    scaled.ClearField("users")
    parts: list[query.Balance | query.SiteShare] = [scaled, *scaled.sites]
    for part in parts:
        part.used_millis //= HOURS_PER_MONTH
        part.refunded_millis //= HOURS_PER_MONTH
    return scaled


def _moment(seconds: int, response: query.GetBalancesResponse, labels: Labels) -> str:
    return datetime.fromtimestamp(seconds, ZoneInfo(response.timezone)).strftime(f"{labels['date']} %H:%M:%S")


def _sites(balance: query.Balance, response: query.GetBalancesResponse, labels: Labels) -> Iterator[str]:
    rows = []
    for share in balance.sites:
        origin = response.coverage.origins[share.site]
        copied = origin.copied_time
        source = labels["copy"].format(_moment(copied, response, labels)) if copied else origin.peer
        rows.append([share.site, source or "-", *_share_figures(share, _runs(share))])
    if rows:
        head = labels["sites"].split("|")
        widths = _widths([head, *rows], [8, 30, 13, 10, 13])
        yield ""
        for row in (head, ["-" * width for width in widths], *rows):
            yield "  " + _line(row, widths, "<<>>>")


def _category(balance: query.Balance, labels: Labels) -> Iterator[str]:
    period = labels["period"].format(*_dates(balance, labels)) if balance.grant_ids else labels["no grant"]
    left = f" {balance.category} ({period}) "
    right = labels["allocation"].format(_budget(balance), balance.unit)
    yield from ("=" * WIDTH, left + right.rjust(WIDTH - len(left)), "=" * WIDTH, "")
    users = [
        [user.user, user.name if user.user else labels["no user"], *_share_figures(user, user.runs)]
        for user in balance.users
    ]
    totals = ["", labels["totals"], *_figures(balance)]
    head = labels["members"].split("|")
    widths = _widths([head, *users, totals], [8, 30, 13, 10, 13])
    rule = ["-" * width for width in widths]
    for row in (head, rule, *users, rule):
        yield "  " + _line(row, widths, "<<>>>")
    for row in (totals, ["", labels["used"], _percent(balance), "", ""]):
        yield "  " + _line(row, widths, ">>>>>")


def _summary(balances: Sequence[query.Balance], labels: Labels) -> Iterator[str]:
    rows = []
    for balance in balances:
        names = [balance.project_number or balance.project, balance.category, *_dates(balance, labels)]
        rows.append([*names, _budget(balance), balance.unit, *_figures(balance), _percent(balance)])
        for share in balance.sites:
            rows.append(["", f"  {share.site}", "", "", "", "", *_figures(share), ""])
    head = labels["summary"].split("|")
    widths = _widths([head, *rows], [6, 9, 10, 10, 8, 5, 12, 9, 13, 7])
    for row in (head, ["-" * width for width in widths], *rows):
        yield _line(row, widths, "<<<<><>>>>")


def _widths(rows: list[list[str]], least: list[int]) -> list[int]:
    return [max(width, *(len(row[column]) for row in rows)) for column, width in enumerate(least)]


def _line(cells: list[str], widths: list[int], sides: str) -> str:
    return " ".join(
        f"{cell:{side}{width}}" for cell, side, width in zip(cells, sides, widths, strict=True)
    ).rstrip()


def _dates(balance: query.Balance, labels: Labels) -> list[str]:
    texts = (balance.from_date, balance.to_date)
    return [date.fromisoformat(text).strftime(labels["date"]) if text else "-" for text in texts]


def _budget(balance: query.Balance) -> str:
    return hours_text(balance.granted_millis).removesuffix(".00")


def _runs(balance: query.Balance | query.SiteShare) -> int:
    return sum(user.runs for user in balance.users)


def _figures(balance: query.Balance | query.SiteShare) -> list[str]:
    return [hours_text(balance.used_millis), str(_runs(balance)), hours_text(balance.refunded_millis)]


def _share_figures(share: query.UserShare | query.SiteShare, runs: int) -> list[str]:
    refunded = hours_text(share.refunded_millis) if share.refunded_millis else "-"
    return [hours_text(share.used_millis), str(runs), refunded]


def _percent(balance: query.Balance) -> str:
    net = balance.used_millis - balance.refunded_millis
    return f"{100 * net / balance.granted_millis:.2f}%" if balance.granted_millis else "-"


@click.command(
    cls=Program, params=installation_options(), context_settings={"help_option_names": ["-h", "--help"]}
)
@click.option("--user", help="Whose projects to list.  [default: you]")
@output_option
@pass_installation
def idrproj(installation: Installation, user: str | None, output: str) -> None:
    """List your projects. The active one is that of $IDRPROJ, else the default."""
    # A server knows the caller by their token or by MUNGE.
    user = user or ("" if installation.remote else login())
    memberships = installation.client.call(
        query.ListMembershipsRequest(login=user), query.ListMembershipsResponse
    ).memberships
    chosen = os.environ.get("IDRPROJ")
    rows = []
    for member in memberships:
        active = chosen in (member.project, member.number) if chosen else member.is_default
        roles = {"default": member.is_default, "leader": member.is_leader, "active": active}
        rows.append({"project": member.project, "number": member.number, **roles})
    if output != "table":
        show(rows, ["project", "number", "default", "active", "leader"], output)
    else:
        click.echo("\nAvailable projects:\n-------------------")
        for row in rows:
            number = f" ({row['number']})" if row["number"] else ""
            labels = "".join(f"[{label}]" for label in ("default", "active") if row[label])
            say(f"  {row['project']}{number} {labels}".rstrip())
    if not rows:
        warn(f"{user or 'your login'} belongs to no project")
    elif chosen and not any(row["active"] for row in rows):
        warn(f"IDRPROJ is {chosen}, which is not one of these")
