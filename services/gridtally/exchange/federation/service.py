"""Sends a report to the local totals or to the federation, whose code is loaded only when it is needed."""

from gridtally.exchange.federation.settings import FederationSettings
from gridtally.ledger.balances import queries as balances
from gridtally.ledger.context import RequestContext
from gridtally.ledger.totals import queries as totals_queries
from gridtally_probe.wire import query_pb2 as query


def settings_of(context: RequestContext) -> FederationSettings:
    return context.settings.section(FederationSettings) or FederationSettings()


def _federation_needed(
    context: RequestContext, request: query.GetUsageRequest | query.GetBalancesRequest
) -> FederationSettings | None:
    if request.federated and (settings := settings_of(context)).peers:
        return settings
    return FederationSettings() if request.normalised else None


def get_usage(context: RequestContext, request: query.GetUsageRequest) -> query.GetUsageResponse:
    if not (settings := _federation_needed(context, request)):
        return totals_queries.get_usage(context, request)
    from gridtally.exchange.federation.usage import pooled_usage

    return pooled_usage(context, settings, request)


def get_balances(context: RequestContext, request: query.GetBalancesRequest) -> query.GetBalancesResponse:
    if not (settings := _federation_needed(context, request)):
        return balances.get_balances(context, request)
    from gridtally.exchange.federation.balances import pooled_balances

    return pooled_balances(context, settings, request)
