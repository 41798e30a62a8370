"""Warns of filters that name nothing, since a report of zero hours would look like a true answer."""

import contextlib

from gridtally.api.client import Client
from gridtally.cli.output import warn
from gridtally_probe.errors import AccessError, NotFoundError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.ingest_pb2 import FindTwinsRequest, FindTwinsResponse


def warn_of_typos(client: Client, selection: query.Selection, *, federated: bool = False) -> None:
    """Checks the selected projects, categories and sites. With `federated`, peers' names count too."""
    with contextlib.suppress(AccessError):  # A caller without projects is told no names.
        for field in ("projects", "categories"):
            names = list(dict.fromkeys(getattr(selection, field)))
            # One call clears them all, but an error names only the first.
            if len(names) < 2 or _unknown_name_error(client, field, names, federated):
                warn(*filter(None, (_unknown_name_error(client, field, [name], federated) for name in names)))
        if selection.sites:
            _warn_of_sites(client, list(selection.sites), federated)


def _unknown_name_error(client: Client, field: str, names: list[str], federated: bool) -> str:
    """Returns the error that `balance` gives for the names, or "". Peers are asked only if there is one."""
    request, message = query.GetBalancesRequest(page_size=1), ""
    getattr(request, field).extend(names)
    for with_peers in (False, True) if federated else (False,):
        request.federated = with_peers
        try:
            client.call(request, query.GetBalancesResponse)
        except NotFoundError as error:
            message = str(error)
        else:
            return ""
    return message


def _warn_of_sites(client: Client, names: list[str], federated: bool) -> None:
    known = [site.name for site in client.call(query.ListSitesRequest(), query.ListSitesResponse).sites]
    if not (unlisted := [name for name in dict.fromkeys(names) if name not in known]):
        return
    from gridtally.values.models import suggestion  # It loads pydantic, which most calls can do without.

    # A site that only a probe or a peer has reported is not listed.
    request = query.GetUsageRequest(
        selection=query.Selection(sites=unlisted), by=["site"], federated=federated
    )
    busy = {row.keys[0] for row in client.call(request, query.GetUsageResponse).rows}
    for name in unlisted:
        if name not in busy:
            warn(f"no site {name} has reported usage{suggestion(name, known)}")


def has_stored_runs(client: Client) -> bool:
    return not client.call(FindTwinsRequest(), FindTwinsResponse).holds_no_runs
