"""A server raises the monthly digests, which are then sent as any alert is."""

from functools import partial

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.ledger.context import Caller, RequestContext
from gridtally.reports.efficiency.service import raise_digests
from gridtally_probe.wire.efficiency_pb2 import RaiseDigestsRequest


def tasks(service: Service) -> list[Task]:
    context = RequestContext(service.books, Caller("digests", "operator"), service.submit)
    work = partial(raise_digests, context, RaiseDigestsRequest())
    return [Task("efficiency digests", 6 * 3600, work)]
