"""A filter that names nothing gives zero, which looks like an answer. These warnings say what it is."""

import contextlib

from gridtally.api.client import Client
from gridtally.cli.output import warn
from gridtally_probe.errors import AccessError, NotFoundError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.ingest_pb2 import FindTwinsRequest, FindTwinsResponse


def warn_of_typos(client: Client, selection: query.Selection, *, federated: bool = False) -> None:
    """For its projects, categories and sites. With `federated`, a name that only a peer knows is right."""
    with contextlib.suppress(AccessError):  # Who may see no project is told no names.
        for field in ("projects", "categories"):
            given = list(dict.fromkeys(getattr(selection, field)))
            # One call clears them all, but a fault names only the first.
            if len(given) < 2 or _fault(client, field, given, federated):
                warn(*filter(None, (_fault(client, field, [name], federated) for name in given)))
        if selection.sites:
            _warn_of_sites(client, list(selection.sites), federated)


def _fault(client: Client, field: str, names: list[str], federated: bool) -> str:
    """In the words of `balance`. Peers are asked only about what is unknown here."""
    request, fault = query.GetBalancesRequest(page_size=1), ""
    getattr(request, field).extend(names)
    for with_peers in (False, True) if federated else (False,):
        request.federated = with_peers
        try:
            client.call(request, query.GetBalancesResponse)
        except NotFoundError as error:
            fault = str(error)
        else:
            return ""
    return fault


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
    warn(
        *(
            f"no site {name} has reported usage{suggestion(name, known)}"
            for name in unlisted
            if name not in busy
        )
    )


def has_stored_runs(client: Client) -> bool:
    return not client.call(FindTwinsRequest(), FindTwinsResponse).holds_no_runs
