"""The summary rows ever published. A receiver keeps a row until it is replaced, so none is forgotten."""

import re

from gridtally.books.books import Call
from gridtally.books.requests import scope_of
from gridtally.books.store import Doc
from gridtally.core.days import month_text
from gridtally.feeds.naming import digest
from gridtally_probe.errors import InputError
from gridtally_probe.wire.feeds_pb2 import RememberRowsRequest, RememberRowsResponse, SummaryRow

FEED_ROW = "feed_row"
ROW_FORMAT = 1


def remember_rows(call: Call, request: RememberRowsRequest) -> RememberRowsResponse:
    channel, scope, store = request.channel, scope_of(request.selection), call.books.store
    if not re.fullmatch(r"[a-z.-]{1,40}", channel):
        raise InputError("a channel's name is 1 to 40 lower-case letters, dots and dashes")
    if not all(re.fullmatch(r"[0-9]{4}-[0-9]{2}", row.month) for row in request.rows):
        raise InputError("a row's month is written as YYYY-MM")
    fresh = {f"{channel}/{row.month}/{digest(row.identity)}": row for row in request.rows}
    response = RememberRowsResponse()
    for doc in store.scan(FEED_ROW, [channel], after=f"{channel}/{month_text(scope.first_day)}"):
        row = SummaryRow.FromString(doc.body)
        if row.month > month_text(scope.last_day):
            break
        filters = ((scope.sites, row.site), (scope.clusters, row.cluster), (scope.projects, row.project))
        covered = all(not wanted or not name or name in wanted for wanted, name in filters)
        if fresh.pop(doc.id, None) is None and covered:
            response.vanished.append(row)
    for row in fresh.values():
        row.format_version = ROW_FORMAT
    store.put(FEED_ROW, [Doc(name, row.SerializeToString(), channel) for name, row in fresh.items()])
    return response
