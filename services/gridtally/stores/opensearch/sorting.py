"""Builds the searches that filter and sort runs."""

from gridtally.ledger.scope import JOINED, Scope
from gridtally.ledger.totals.job_figures import LAST_RANK, UNKNOWN, JobFigures, JobOrder, Rank
from gridtally.stores.opensearch.cluster import Json, terms
from gridtally.values.days import FIRST_DAY, LAST_DAY

NO_POINTER: Json = {"bool": {"must_not": {"term": {"standing": JOINED}}}}
LATEST_FIRST: list[Json] = [{"end_time": "desc"}, {"key": "desc"}]
_OF_A_CATEGORY = ("charge", "refund", "wasted_charge")
_LARGEST_OF_CATEGORIES = """
    if (doc['category_figures'].size() == 0) {
        return doc[params.field].size() == 0 ? 0L : doc[params.field].value;
    }
    long largest = 0;
    for (String text : doc['category_figures']) {
        String[] parts = text.splitOnToken('/', 4);
        if (params.categories.contains(parts[3])) {
            long value = Long.parseLong(parts[params.place]);
            if (value > largest) { largest = value; }
        }
    }
    return largest;
"""


def run_filters(scope: Scope) -> list[Json]:
    filters = [NO_POINTER, *terms(standing=scope.standing, **scope.owners, **dict(scope.details))]
    if scope.job_ids:
        parts = [{"prefix": {"job_id": prefix}} for prefix in scope.job_id_prefixes]
        filters.append({"bool": {"should": [*terms(job_id=scope.job_ids), *parts]}})
    if scope.first_day > FIRST_DAY:
        filters.append({"range": {"last_day": {"gte": scope.first_day}}})
    if scope.last_day < LAST_DAY:
        filters.append({"range": {"first_day": {"lte": scope.last_day}}})
    return filters


def sorted_search(scope: Scope, order: JobOrder, limit: int, after: Rank | None) -> Json:
    field, direction, sign = f"figures.{order.figure}", *(("desc", 1) if order.falling else ("asc", -1))
    missing = sign * LAST_RANK if JobFigures._field_defaults[order.figure] == UNKNOWN else 0
    first: Json = {field: {"order": direction, "missing": missing}}
    if scope.categories and order.figure in _OF_A_CATEGORY:
        params = {"field": field, "categories": scope.categories, "place": _OF_A_CATEGORY.index(order.figure)}
        script = {"source": _LARGEST_OF_CATEGORIES, "params": params}
        first = {"_script": {"type": "number", "order": direction, "script": script}}
    filters = [*run_filters(scope), *terms(categories=scope.categories)]
    body = {"size": limit, "query": {"bool": {"filter": filters}}, "sort": [first, *LATEST_FIRST]}
    return body | ({"search_after": [sign * after.rank, after.end_time, after.key]} if after else {})
