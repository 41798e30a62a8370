"""The streaming mode keeps its books in OpenSearch."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

from more_itertools import chunked

from gridtally.ledger.balances.rules import Period
from gridtally.ledger.intake.validation import LATEST_TIME
from gridtally.ledger.packed_runs import PackedRun, unpack_run
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import (
    BOOKS_FORMAT,
    SOURCE,
    Doc,
    Fault,
    Position,
    RunWrite,
    Store,
    StoredRun,
    TotalKey,
)
from gridtally.ledger.totals.daily import ACTIVITY, ProjectDay, Series, Sums, Touched, added, sums_with
from gridtally.ledger.totals.job_figures import JobOrder, Rank
from gridtally.ledger.totals.job_profiles import Profile, ProfileSums
from gridtally.stores.opensearch.cluster import CHUNK, Cluster, Json, conditional, terms
from gridtally.stores.opensearch.grouping import Group, grouped_lines, has_lines, paged_groups
from gridtally.stores.opensearch.indices import Indices, expunge
from gridtally.stores.opensearch.run_documents import PROFILE_SUMS, run_document, run_in
from gridtally.stores.opensearch.sorting import LATEST_FIRST, NO_POINTER, run_filters, sorted_search
from gridtally.stores.opensearch.spending import Spending
from gridtally.stores.opensearch.state import State
from gridtally.stores.opensearch.summaries import GROUPINGS, Summaries, Summary, grouping_for
from gridtally.stores.opensearch.totals import Totals
from gridtally.values.days import day_date, days_of, month_text
from gridtally_probe.errors import UnavailableError
from gridtally_probe.wire.charges_pb2 import Run

MANY_DAILY_LINES = 50_000
"""Fewer lines than this are added up quickly enough without summaries."""
_RARE_SUMS = ("refunded_millis", "held_millis", "failed_runs", "failed_cpu_seconds", "failed_gpu_seconds")


class OpenSearchStore(Store):
    def __init__(
        self,
        url: str,
        prefix: str = "gridtally",
        shards: int = 1,
        replicas: int = 0,
        *,
        upgrading: bool = False,
        **access: Any,
    ) -> None:
        """Connects on first use. `access` goes to the client: TLS and credentials.

        Unless it is `upgrading` them, indices of an earlier format are unavailable, so that workers wait.
        """
        self._connection = Cluster(url, **access)
        self._indices = Indices(self._connection, prefix, shards, replicas)
        self._prefix, self._upgrading = prefix, upgrading
        self._state, self._daily, self._balances = (
            f"{prefix}-{name}" for name in ("state", "daily", "balances")
        )
        self._prepared = False
        self._last_stamps: dict[str, int] = {}

    @property
    def _cluster(self) -> Cluster:
        if not self._prepared:
            self._prepare()
        return self._connection

    @cached_property
    def _docs(self) -> State:
        return State(self._cluster, self._state)

    @cached_property
    def _totals(self) -> Totals:
        return Totals(self._cluster, self._prefix, self._spending)

    @cached_property
    def _spending(self) -> Spending:
        return Spending(self._cluster, self._balances, self._refresh_derived, self._docs)

    @cached_property
    def _summaries(self) -> Summaries:
        return Summaries(self._cluster, f"{self._prefix}-summaries", self._daily_totals)

    def _prepare(self) -> None:
        if self.stored_format() == BOOKS_FORMAT:
            self._indices.create()
        elif not self._upgrading:
            raise UnavailableError(
                f"the indices {self._prefix}-* are not upgraded to format {BOOKS_FORMAT} yet; "
                "`gridtally serve` and `gridtally stack up` do that when they start"
            )
        self._prepared = True
        if not self._upgrading:
            # These make their lists if there are none, so that no report has to write.
            # The cached objects are left alone, since one of them may be in the making.
            docs = State(self._connection, self._state)
            docs.scan(SOURCE, None, "")
            Spending(self._connection, self._balances, self._refresh_derived, docs).months()

    def stored_format(self) -> int:
        return self._indices.stored_format()

    def upgrade_layout(self) -> None:
        self._indices.upgrade_layout()

    def drop_old_runs(self) -> None:
        """Each run was rewritten in its place, so there is nothing to drop."""

    def finish_upgrade(self) -> None:
        self._indices.finish_upgrade()

    def transaction(self) -> AbstractContextManager[None]:
        return nullcontext()

    def reading_ahead(self) -> AbstractContextManager[None]:
        return self._docs.reading_ahead() if self._prepared else nullcontext()

    def get(self, kind: str, ids: Collection[str]) -> dict[str, Doc]:
        return self._docs.get(kind, ids)

    def put(self, kind: str, docs: Sequence[Doc]) -> set[str]:
        return self._docs.put(kind, docs)

    def scan(self, kind: str, tags: Collection[str] | None = None, after: str = "") -> Iterator[Doc]:
        return self._docs.scan(kind, tags, after)

    def delete(self, kind: str, ids: Collection[str]) -> None:
        self._docs.delete(kind, ids)

    def kinds(self) -> set[str]:
        return {kind for (kind,), _ in self._groups(self._state, [], ["kind"], {})}

    def _runs_index(self, key: str) -> str:
        submitted = key.rpartition("/")[2]
        seconds = int(submitted) if submitted.isdecimal() and len(submitted) < 12 else 0
        return _runs_index(self._prefix, seconds // 86_400 if seconds <= LATEST_TIME else 0)

    def get_runs(self, keys: Collection[str]) -> dict[str, StoredRun]:
        documents = self._cluster.get([(self._runs_index(key), key) for key in keys])
        return {
            key: StoredRun(run_in(key, document.source), document.version)
            for key, document in zip(keys, documents, strict=True)
            if document
        }

    def put_runs(self, writes: Sequence[RunWrite]) -> set[str]:
        conflicts = set()
        # As documents, runs take several times their own memory.
        for chunk in chunked(writes, CHUNK):
            keys = [write.run.key for write in chunk]
            written = self._cluster.bulk(
                [
                    (
                        conditional(self._runs_index(key), key, write.replaces and write.replaces.version),
                        run_document(write.run),
                    )
                    for key, write in zip(keys, chunk, strict=True)
                ],
                refresh=any(write.run.shape.has_uncertain_key for write in chunk),
            )
            conflicts |= {key for key, is_written in zip(keys, written, strict=True) if not is_written}
        return conflicts

    def search_runs(self, scope: Scope, limit: int, after: Position | None = None) -> list[StoredRun]:
        filters = run_filters(scope)
        body = {"size": limit, "query": {"bool": {"filter": filters}}, "sort": LATEST_FIRST}
        if after:
            filters.append({"range": {"end_time": {"lte": after.end_time}}})
            body["search_after"] = list(after)
        return self._search_runs(body)

    def sorted_runs(
        self, scope: Scope, order: JobOrder, limit: int, after: Rank | None = None
    ) -> list[tuple[Rank, PackedRun]]:
        runs = [stored.run for stored in self._search_runs(sorted_search(scope, order, limit, after))]
        return [(rank, run) for run in runs if (rank := order.rank_of(run, scope.categories))]

    def keys_of_jobs(
        self, sites: Collection[str], ids: Collection[str], first_day: int, *, only_uncertain: bool = False
    ) -> set[str]:
        index = f"{self._prefix}-runs-*"
        keys: set[str] = set()
        recent = [NO_POINTER, *terms(site=list(sites)), {"range": {"last_day": {"gte": first_day}}}]
        if only_uncertain:
            # Every batch asks this. Those who write such runs refresh, and most books have none.
            recent.append({"term": {"has_uncertain_key": True}})
            if not next(self._cluster.hits(index, recent, ["_doc"], 1, stored_fields="_none_"), None):
                return keys
        else:
            self._cluster.refresh(index)
        for chunk in chunked(ids, CHUNK):
            filters = [*recent, {"bool": {"should": terms(job_id=chunk, raw_id=chunk)}}]
            hits = self._cluster.hits(index, filters, ["key"], 10_000, stored_fields="_none_")
            keys.update(hit["sort"][0] for hit in hits)
        return keys

    def runs_by_key(self, after: str, limit: int) -> list[Run]:
        runs = self._search_runs({"size": limit, "sort": ["key"], "search_after": [after]})
        return [unpack_run(stored.run) for stored in runs]

    def _search_runs(self, body: Json) -> list[StoredRun]:
        index = f"{self._prefix}-runs-*"
        self._cluster.refresh(index)
        hits = self._cluster.search(index, body | {"seq_no_primary_term": True})["hits"]["hits"]
        return [
            StoredRun(run_in(hit["_id"], hit["_source"]), (hit["_seq_no"], hit["_primary_term"]))
            for hit in hits
        ]

    def settle(self, days: Touched) -> None:
        self._totals.settle(days)

    def rebuild(self, days: Collection[ProjectDay]) -> None:
        self._totals.settle({(project, day): None for project, day in days if project}, distrust=True)
        self._summaries.clear({month_text(day) for project, day in days if not project})

    def keep_summaries(self) -> None:
        """A month that has changed since the last call is left for later, since it will change again."""
        if not self._has_many_lines(Scope()):
            return
        before, self._last_stamps = self._last_stamps, self.month_stamps()
        stored = self._groups(f"{self._prefix}-summaries", [], ["month", "stamp"], {})
        whole = {key for key, bucket in stored if bucket["doc_count"] == len(GROUPINGS)}
        for month, stamp in sorted((before.items() & self._last_stamps.items()) - whole, reverse=True):
            self._summaries.make(month, stamp)

    def wrong_summaries(self, first_day: int, last_day: int) -> list[Fault]:
        """A month is checked together with its first day."""
        stamps = (
            item for item in self.month_stamps().items() if first_day <= days_of(item[0])[0] <= last_day
        )
        return [fault for month, stamp in stamps for fault in self._summaries.faults(month, stamp)]

    def totals(
        self, scope: Scope, by: Sequence[str], measures: Sequence[str] = Sums._fields
    ) -> dict[TotalKey, Sums]:
        summaries = self._summaries_for(scope, by)
        totals = self._daily_totals(scope, by, measures, *_other_months(summaries))
        for summary in summaries:
            for key, values in summary.totals(scope, by, measures):
                totals[key] = added(totals[key], values) if key in totals else values
        return {key: values for key, values in totals.items() if any(values)}

    def _daily_totals(
        self, scope: Scope, by: Sequence[str], measures: Sequence[str] = Sums._fields, *also: Json
    ) -> dict[TotalKey, Sums]:
        totals: dict[TotalKey, Sums] = {}
        # Few lines have these, and to find those lines is quicker than to add up the zeros of the rest.
        rare = [name for name in measures if name in _RARE_SUMS and len(measures) < len(Sums._fields)]
        for names, filters in (
            ([name for name in measures if name not in rare], []),
            (rare, [_any_of(rare)]),
        ):
            sums, as_sums = {name: {"sum": {"field": name}} for name in names}, sums_with(names)
            for key, bucket in self._lines(scope, by, sums, *filters, *also) if names else ():
                if any(values := as_sums([round(bucket[name]["value"]) for name in names])):
                    totals[key] = added(totals[key], values) if key in totals else values
        return totals

    def active_users(self, scope: Scope, by: Sequence[str]) -> Mapping[TotalKey, Collection[str]]:
        by = [*by, "user"]
        summaries = self._summaries_for(scope, by)
        lines = self._lines(scope, by, {}, _any_of(ACTIVITY), *_other_months(summaries))
        users: defaultdict[TotalKey, set[str]] = defaultdict(set)
        for key in chain((key for key, _ in lines), *(one.active_keys(scope, by) for one in summaries)):
            if key[-1]:
                users[key[:-1]].add(str(key[-1]))
        return users

    def _summaries_for(self, scope: Scope, by: Sequence[str]) -> list[Summary]:
        """Returns the summaries that can stand for whole months of the scope, where that is quicker."""
        grouping = grouping_for(scope, by)
        if not grouping or scope.last_day - scope.first_day < 27 or not self._has_many_lines(scope):
            return []
        stamps = {
            month: stamp
            for month, stamp in self.month_stamps().items()
            if scope.first_day <= days_of(month)[0] and days_of(month)[-1] <= scope.last_day
        }
        return self._summaries.current(grouping, stamps)

    def _has_many_lines(self, scope: Scope) -> bool:
        self._refresh_derived(self._daily)
        return has_lines(self._cluster, self._daily, scope, MANY_DAILY_LINES)

    def month_stamps(self) -> dict[str, int]:
        """Each write of a month's document gives it a new stamp, and follows the daily lines."""
        buckets = self._groups(self._balances, [], ["month"], {"stamp": {"sum": {"field": "stamp"}}})
        return {month: round(bucket["stamp"]["value"]) for (month,), bucket in buckets}

    def weighted(self, scope: Scope, by: Sequence[str], weights: Sequence[float]) -> dict[TotalKey, float]:
        net = "doc['charged_millis'].value - doc['refunded_millis'].value"
        script = {
            "source": f"({net}) * (double) params.weights[(int) doc['day'].value - params.first]",
            "params": {"weights": list(weights), "first": scope.first_day},
        }
        sums: defaultdict[TotalKey, float] = defaultdict(float)
        for key, bucket in self._lines(scope, by, {"sum": {"sum": {"script": script}}}):
            sums[key] += bucket["sum"]["value"]
        return {key: amount for key, amount in sums.items() if amount}

    def _lines(self, scope: Scope, by: Sequence[str], sums: Json, *also: Json) -> Iterator[Group]:
        self._refresh_derived(self._daily)
        return grouped_lines(self._cluster, self._daily, scope, by, sums, also)

    def _groups(self, index: str, filters: list[Json], by: Sequence[str], sums: Json) -> Iterator[Group]:
        self._refresh_derived(index)
        return paged_groups(self._cluster, index, filters, by, sums)

    def _refresh_derived(self, index: str) -> None:
        """An operator may delete a derived index, to have `verify --repair` rebuild it."""
        if "error" in self._cluster.request("POST", f"/{index}/_refresh", ignore=(404,)):
            self._prepare()

    def series(self, scope: Scope) -> list[Series]:
        return self._spending.series(scope)

    def net(self, accounts: Sequence[tuple[str, str, Period]]) -> list[int]:
        return self._spending.net(accounts)

    def profiles(self, scope: Scope) -> dict[Profile, ProfileSums]:
        filters = terms(site=scope.sites, cluster=scope.clusters)
        filters.append({"range": {"last_day": {"gte": scope.first_day, "lte": scope.last_day}}})
        sums = {name: {"sum": {"field": name}} for name in PROFILE_SUMS}
        groups = {"all": {"terms": {"field": "profile", "size": 1000}, "aggs": sums}}
        index = f"{self._prefix}-runs-*"
        self._cluster.refresh(index)
        answer = self._cluster.search(
            index, {"size": 0, "query": {"bool": {"filter": filters}}, "aggs": groups}
        )
        profiles = {}
        for bucket in answer["aggregations"]["all"]["buckets"] if "aggregations" in answer else ():
            outcome, size, wait = bucket["key"].split("/")
            values = (bucket["doc_count"], *(round(bucket[name]["value"]) for name in PROFILE_SUMS))
            profiles[Profile(outcome, int(size), int(wait))] = ProfileSums._make(values)
        return profiles

    def projects(self) -> set[str]:
        return {project for (project,), _ in self._groups(self._balances, [], ["project"], {})}

    def forget(self, user: str) -> None:
        days = [day for day, _ in self._groups(self._daily, terms(user=[user]), ["project", "day"], {})]
        self._totals.settle(dict.fromkeys(days), distrust=True, forget=user)
        self._summaries.clear(self.month_stamps())

    def expunge(self) -> None:
        expunge(self._cluster, f"{self._prefix}-*")

    def close(self) -> None:
        self._connection.close()


@lru_cache(maxsize=4096)
def _runs_index(prefix: str, submit_day: int) -> str:
    return f"{prefix}-runs-{day_date(submit_day).year}"


def _any_of(sums: Sequence[str]) -> Json:
    return {"bool": {"should": [{"range": {name: {"gt": 0}}} for name in sums]}}


def _other_months(summaries: Sequence[Summary]) -> list[Json]:
    return (
        [{"bool": {"must_not": terms(month=[summary.month for summary in summaries])}}] if summaries else []
    )
