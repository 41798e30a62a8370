"""Routes the RPC that creates a sign-in link."""

from gridtally.api.routing import MEMBERS, Route
from gridtally.ledger.context import RequestContext
from gridtally.people.sign_in.service import create_link, portal_url
from gridtally_probe.wire import portal_pb2 as wire


def _create_sign_in_link(
    context: RequestContext, request: wire.CreateSignInLinkRequest
) -> wire.CreateSignInLinkResponse:
    url = portal_url(context.books)
    secret, expires_time = create_link(context)
    return wire.CreateSignInLinkResponse(url=f"{url}/sign-in?code={secret}", expires_time=expires_time)


ROUTES = {
    "CreateSignInLink": Route(_create_sign_in_link, MEMBERS),
}
