"""The kinds of doc that may name a person, and how a login is taken out of each."""

from collections.abc import Iterator
from typing import Any

from gridtally.books.doc_kinds import DocKind
from gridtally.books.intake import IMPORTS
from gridtally.books.receipts import RECEIPTS
from gridtally.books.rejects import REJECTS
from gridtally.books.sessions import PASSES
from gridtally.books.store import Store
from gridtally.books.tokens import TOKENS
from gridtally.core.erased_messages import message_without
from gridtally.core.erased_names import Person

PERSONAL_KINDS: dict[DocKind[Any], str] = {
    PASSES: "session",
    IMPORTS: "import",
    RECEIPTS: "import",
    REJECTS: "set-aside",
    TOKENS: "token",  # Last, because their names tell which imports are the person's.
}
"""With what an export calls each."""


def docs_naming(store: Store, kind: DocKind[Any], person: Person) -> Iterator[tuple[str, Any]]:
    for doc in store.scan(kind.name):
        if person.login.encode() in doc.body:
            message = kind.decode(doc.body)
            if message_without(message, person) != message:
                yield doc.id, message


def erase_from_docs(store: Store, person: Person) -> None:
    for kind in PERSONAL_KINDS:
        ids = [doc_id for doc_id, _ in docs_naming(store, kind, person)]
        if kind is PASSES:
            kind.delete(store, ids)
        else:
            kind.update_many(store, ids, lambda _, held: held and message_without(held, person))
