"""Takes a login out of tokens, sign-in links, imports, receipts and rejects."""

from copy import deepcopy
from typing import TypeVar

from gridtally.ledger.erasure.logins import ErasedLogins
from gridtally.ledger.erasure.names import Person, whole_word
from gridtally.ledger.erasure.records import apply_erasures_to_reject, reject_without
from gridtally_probe.wire.access_pb2 import Token
from gridtally_probe.wire.admin_pb2 import Import
from gridtally_probe.wire.ingest_pb2 import Receipt
from gridtally_probe.wire.portal_pb2 import Pass
from gridtally_probe.wire.usage_pb2 import Reject

M = TypeVar("M", Token, Pass, Import, Receipt, Reject)


def belongs_to(token: Token | Pass, login: str) -> bool:
    """A token that is for no login, such as an operator's, is known only by its name."""
    return token.login == login if token.login else bool(whole_word(login).search(token.name))


def message_without(message: M, person: Person) -> M:
    if isinstance(message, Reject):
        return reject_without(message, person)
    clean = deepcopy(message)
    if isinstance(clean, Token | Pass):
        if belongs_to(clean, person.login):
            clean.name = person.pseudonym if clean.login else person.out_of_text(clean.name)
            clean.login = clean.login and person.pseudonym
            if isinstance(clean, Token):
                clean.revoked = True
    elif isinstance(clean, Import):
        clean.who = person.out_of_author(clean.who)
        clean.files[:] = list(map(person.out_of_path, clean.files))
    else:
        for texts in (clean.reasons, clean.corrections):
            texts[:] = [
                person.out_of_path(place) + colon + person.out_of_text(reason)
                for place, colon, reason in (text.partition(": ") for text in texts)
            ]
    return clean


def apply_erasures_to_message(erased: ErasedLogins, message: M) -> M:
    """Takes erased logins out of a message that comes from a replay or a backup."""
    if isinstance(message, Reject):
        return apply_erasures_to_reject(erased, message)
    if isinstance(message, Token):
        logins = erased.named_in([message.name, message.login])
        pseudonyms = [erased.pseudonym(login, message.created_time) for login in logins]
    elif isinstance(message, Import):
        logins = erased.named_in([message.who, *message.files])
        pseudonyms = [erased.stand_in(login, message.time) for login in logins]
    elif isinstance(message, Receipt):
        logins = erased.named_in([*message.reasons, *message.corrections])
        pseudonyms = [erased.stand_in(login) for login in logins]
    else:
        return message
    for login, pseudonym in zip(logins, pseudonyms, strict=True):
        if pseudonym:
            message = message_without(message, erased.person(login, pseudonym))
    return message
