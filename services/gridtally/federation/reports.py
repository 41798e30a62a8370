"""Which way a report goes. One that stays at home loads nothing more, and costs what it did without peers."""

from gridtally.books import balances, usage
from gridtally.books.books import Call
from gridtally.service import ServiceCall
from gridtally.settings.federation import FederationSettings
from gridtally_probe.wire import query_pb2 as query


def _given(call: Call) -> FederationSettings | None:
    return call.settings.federation if isinstance(call, ServiceCall) else None


def settings_of(call: Call) -> FederationSettings:
    return _given(call) or FederationSettings()


def _beyond_the_books(
    call: Call, request: query.GetUsageRequest | query.GetBalancesRequest
) -> FederationSettings | None:
    if request.federated and (given := _given(call)) and given.peers:
        return given
    return FederationSettings() if request.normalised else None


def get_usage(call: Call, request: query.GetUsageRequest) -> query.GetUsageResponse:
    if not (settings := _beyond_the_books(call, request)):
        return usage.get_usage(call, request)
    from gridtally.federation.usage import pooled_usage

    return pooled_usage(call, settings, request)


def get_balances(call: Call, request: query.GetBalancesRequest) -> query.GetBalancesResponse:
    if not (settings := _beyond_the_books(call, request)):
        return balances.get_balances(call, request)
    from gridtally.federation.balances import pooled_balances

    return pooled_balances(call, settings, request)
