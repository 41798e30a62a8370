"""Taking a login out of the small messages that the books keep beside the journal and the runs."""

from typing import TypeVar

from gridtally.core.erased_logins import ErasedLogins
from gridtally.core.erasure import admitted_reject, reject_without, word
from gridtally_probe.wire.access_pb2 import Token
from gridtally_probe.wire.admin_pb2 import Import
from gridtally_probe.wire.ingest_pb2 import Receipt
from gridtally_probe.wire.portal_pb2 import Pass
from gridtally_probe.wire.usage_pb2 import Reject

M = TypeVar("M", Token, Pass, Import, Receipt, Reject)


def message_without(message: M, login: str, pseudonym: str) -> M:
    if isinstance(message, Reject):
        return reject_without(message, login, pseudonym)
    clean, mention = type(message)(), word(login)
    clean.CopyFrom(message)

    def replaced(text: str) -> str:
        return mention.sub(pseudonym, text)

    if isinstance(clean, Token):
        clean.revoked |= clean.login == login
    if isinstance(clean, Token | Pass):
        # Another's login may have this one as a part, as `ann.lee` has `ann`.
        if clean.login in ("", login):
            clean.name, clean.login = replaced(clean.name), replaced(clean.login)
    elif isinstance(clean, Import):
        clean.who, clean.files[:] = replaced(clean.who), list(map(replaced, clean.files))
    else:
        clean.reasons[:] = list(map(replaced, clean.reasons))
        clean.corrections[:] = list(map(replaced, clean.corrections))
    return clean


def admitted_message(erased: ErasedLogins, message: M) -> M:
    """As the erasures would have left it, for one that comes by a replay or from a backup."""
    if isinstance(message, Reject):
        return admitted_reject(erased, message)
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
            message = message_without(message, login, pseudonym)
    return message
