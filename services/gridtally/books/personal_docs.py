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

PERSONAL_KINDS: dict[DocKind[Any], str] = {
    TOKENS: "token",
    PASSES: "session",
    IMPORTS: "import",
    RECEIPTS: "import",
    REJECTS: "set-aside",
}
"""With what an export calls each."""


def docs_naming(store: Store, kind: DocKind[Any], login: str) -> Iterator[tuple[str, Any]]:
    for doc in store.scan(kind.name):
        if login.encode() in doc.body:
            message = kind.decode(doc.body)
            if message_without(message, login, "") != message:
                yield doc.id, message


def erase_from_docs(store: Store, login: str, pseudonym: str) -> None:
    for kind in PERSONAL_KINDS:
        ids = [doc_id for doc_id, _ in docs_naming(store, kind, login)]
        if kind is PASSES:
            kind.delete(store, ids)
        else:
            kind.update_many(store, ids, lambda _, held: held and message_without(held, login, pseudonym))
