"""Reads and writes the store's documents as typed values. An update is retried after a conflict."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar, overload

from google.protobuf.message import Message
from more_itertools import chunked
from pydantic import BaseModel

from gridtally.ledger.store import Doc, Store

IDS_PER_READ = 1000

T = TypeVar("T")
M = TypeVar("M", bound=Message)
F = TypeVar("F", bound=BaseModel)


@dataclass(frozen=True)
class DocKind(Generic[T]):
    name: str
    decode: Callable[[bytes], T]
    encode: Callable[[T], bytes]

    def get(self, store: Store, doc_id: str) -> T | None:
        return self.get_many(store, [doc_id]).get(doc_id)

    def get_many(self, store: Store, ids: Iterable[str]) -> dict[str, T]:
        """Returns the values by id, leaving out the ids that have no document."""
        return {
            doc.id: self.decode(doc.body)
            for chunk in chunked(ids, IDS_PER_READ)
            for doc in store.get(self.name, chunk).values()
        }

    def items(
        self, store: Store, tags: Collection[str] | None = None, after: str = ""
    ) -> Iterator[tuple[str, T]]:
        """Yields each id with its value, in order of id."""
        return ((doc.id, self.decode(doc.body)) for doc in store.scan(self.name, tags, after))

    def values(self, store: Store, tags: Collection[str] | None = None, after: str = "") -> Iterator[T]:
        return (value for _, value in self.items(store, tags, after))

    def create(self, store: Store, values: Mapping[str, T], tag: str = "") -> None:
        """Stores new documents. One that already exists is left as it is."""
        store.put(self.name, [Doc(doc_id, self.encode(value), tag) for doc_id, value in values.items()])

    @overload
    def update(
        self, store: Store, doc_id: str, change: Callable[[T | None], T], tag: str | None = None
    ) -> T: ...

    @overload
    def update(
        self, store: Store, doc_id: str, change: Callable[[T | None], T | None], tag: str | None = None
    ) -> T | None: ...

    def update(
        self, store: Store, doc_id: str, change: Callable[[T | None], T | None], tag: str | None = None
    ) -> T | None:
        """Stores what `change` makes of the value, which is None if there is no doc, and returns that.

        `change` may alter its argument, and returns None to write nothing. If another writer comes first,
        it is asked again with that writer's value. Without a `tag`, the doc keeps its own.
        """
        return self.update_many(store, [doc_id], lambda _, value: change(value), tag).get(doc_id)

    def update_many(
        self,
        store: Store,
        ids: Iterable[str],
        change: Callable[[str, T | None], T | None],
        tag: str | None = None,
    ) -> dict[str, T]:
        """Does an `update` for each id, with few requests to the store."""
        stored: dict[str, T] = {}
        for waiting in chunked(dict.fromkeys(ids), IDS_PER_READ):
            while waiting:
                docs, writes = store.get(self.name, waiting), []
                for doc_id in waiting:
                    old = docs.get(doc_id, Doc(doc_id, b""))
                    value = change(doc_id, self.decode(old.body) if doc_id in docs else None)
                    if value is None:
                        stored.pop(doc_id, None)
                        continue
                    stored[doc_id] = value
                    new = old._replace(body=self.encode(value), tag=old.tag if tag is None else tag)
                    if new != old or doc_id not in docs:
                        writes.append(new)
                waiting = sorted(store.put(self.name, writes)) if writes else []
        return stored

    def delete(self, store: Store, ids: Collection[str]) -> None:
        store.delete(self.name, ids)


def message_kind(name: str, message: type[M]) -> DocKind[M]:
    """Declares a kind of document that is stored as protobuf."""
    return DocKind(name, message.FromString, lambda value: value.SerializeToString())


def model_kind(name: str, model: type[F]) -> DocKind[F]:
    """Declares a kind of document that is stored as JSON."""
    return DocKind(name, model.model_validate_json, lambda value: value.model_dump_json().encode())
