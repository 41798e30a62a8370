"""Taking a login out of facts, while every figure stands."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TypeVar

from google.protobuf.message import DecodeError

from gridtally.core import entries
from gridtally.core.closing import Closed
from gridtally.core.entries import Entry
from gridtally.core.registry import Registry
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord

R = TypeVar("R", bound=Registry)


@lru_cache(maxsize=2**16)
def login_digest(salt: str, login: str) -> str:
    return hashlib.sha256(f"{salt}/{login}".encode()).hexdigest()


def erasures_of(
    erasures: Iterable[tuple[entries.Erased, int]], login: str
) -> list[tuple[entries.Erased, int]]:
    return [(each, time) for each, time in erasures if each.digest == login_digest(each.salt, login)]


def word(login: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-]){re.escape(login)}(?![\w-])")


def without_login(record: UsageRecord, pseudonym: str) -> UsageRecord:
    """The account stays, as it names the project that pays."""
    mention = word(record.user)
    clean = UsageRecord()
    clean.CopyFrom(record)
    clean.user, clean.name, clean.group = pseudonym, "", mention.sub(pseudonym, record.group)
    for name, value in record.attributes.items():
        clean.attributes[name] = mention.sub(pseudonym, value)
    return clean


def reject_without(reject: Reject, login: str, pseudonym: str) -> Reject:
    mention, clean = word(login), Reject()
    clean.CopyFrom(reject)
    clean.place, clean.reason = mention.sub(pseudonym, reject.place), mention.sub(pseudonym, reject.reason)
    if record := _record_in(reject):
        if record.user == login:
            clean.content = without_login(record, pseudonym).SerializeToString()
    elif reject.content_format in ("UsageRecord", "UsageBatch", "ChargeBatch"):
        # Not readable today, so no length in it may change.
        clean.content = reject.content.replace(login.encode(), b"x" * len(login.encode()))
    else:
        text = reject.content.decode(errors="surrogateescape")
        clean.content = mention.sub(pseudonym, text).encode(errors="surrogateescape")
    return clean


def admitted_reject(erasures: Sequence[tuple[entries.Erased, int]], reject: Reject) -> Reject:
    """Without the logins that were erased after its job was submitted."""
    if not erasures:
        return reject
    record = _record_in(reject)
    for login in (
        [record.user] if record else set(re.findall(r"\w[\w.-]*", reject.content.decode(errors="replace")))
    ):
        for erased, time in erasures_of(erasures, login):
            if reject.submit_time <= time:
                reject = reject_without(reject, login, erased.pseudonym)
    return reject


def _record_in(reject: Reject) -> UsageRecord | None:
    try:
        return UsageRecord.FromString(reject.content) if reject.content_format == "UsageRecord" else None
    except DecodeError:
        return None


def entry_without(entry: Entry, login: str, pseudonym: str) -> Entry:
    change = entry.change
    if isinstance(change, entries.SiteApplied):
        change = change.model_copy(update={"site": _registry_without(change.site, login, pseudonym)})
    elif isinstance(change, entries.RegistryLoaded):
        change = change.model_copy(update={"registry": _registry_without(change.registry, login, pseudonym)})
    elif isinstance(change, Closed):
        change = change.renamed(login, pseudonym)
    texts = {name: word(login).sub(pseudonym, getattr(entry, name)) for name in ("who", "reason")}
    return entry.model_copy(update={"change": change, **texts})


def _registry_without(registry: R, login: str, pseudonym: str) -> R:
    """Memberships and the default project pass to the pseudonym, so that its jobs are priced as before."""

    def renamed(logins: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(pseudonym if each == login else each for each in logins)

    users = {name: user for name, user in registry.users.items() if name != login}
    if login in registry.users:
        users[pseudonym] = registry.users[login].model_copy(update={"name": "", "email": ""})
    projects = {
        name: each.model_copy(update={"members": renamed(each.members), "leaders": renamed(each.leaders)})
        for name, each in registry.projects.items()
    }
    return registry.model_copy(update={"users": users, "projects": projects})
