"""Takes a login out of usage records, rejects and journal entries, without changing any figure."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import TypeVar

from google.protobuf.message import DecodeError

from gridtally.ledger.erasure.logins import ErasedLogins
from gridtally.ledger.erasure.names import Person, dotted_part, whole_word
from gridtally.ledger.journal import entries
from gridtally.ledger.journal.closed_month import Closed
from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.site.registry import Experiment, Group, Project, Registry
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord

R = TypeVar("R", bound=Registry)


def without_login(record: UsageRecord, pseudonym: str) -> UsageRecord:
    clean = without_mentions(record, record.user, pseudonym)
    clean.user, clean.name = pseudonym, ""
    return clean


def without_mentions(record: UsageRecord, login: str, pseudonym: str) -> UsageRecord:
    """Replaces the login in the record's free texts. The account stays, as it names who pays."""
    mention, clean = dotted_part(login), deepcopy(record)
    clean.name, clean.group = mention.sub(pseudonym, record.name), mention.sub(pseudonym, record.group)
    clean.flags[:] = [mention.sub(pseudonym, flag) for flag in record.flags]
    for attributes in (clean.attributes, *(attempt.attributes for attempt in clean.attempts)):
        attributes.update({name: mention.sub(pseudonym, value) for name, value in attributes.items()})
    return clean


def free_texts(record: UsageRecord) -> Iterator[str]:
    yield from (record.name, record.group, *record.flags, *record.attributes.values())
    for attempt in record.attempts:
        yield from attempt.attributes.values()


def reject_without(reject: Reject, person: Person) -> Reject:
    login, clean = person.login, deepcopy(reject)
    clean.place, clean.reason = person.out_of_path(reject.place), person.out_of_text(reject.reason)
    if record := _record_in(reject):
        if record.user == login:
            clean.content = without_login(record, person.pseudonym).SerializeToString()
        return clean
    text = reject.content.decode(errors="surrogateescape")
    if reject.content_format in ("UsageRecord", "UsageBatch", "ChargeBatch"):
        # This protobuf cannot be decoded, so no length in it may change. A field follows its length.
        length = len(login.encode())
        whole_field = f"(?<={re.escape(chr(length))}){re.escape(login)}"
        text = re.sub(f"{whole_field}|{whole_word(login).pattern}", "x" * length, text)
    else:
        text = person.out_of_row(text)
    clean.content = text.encode(errors="surrogateescape")
    return clean


def apply_erasures_to_reject(erased: ErasedLogins, reject: Reject) -> Reject:
    """Returns the reject without the logins that were erased after its job was submitted."""
    if not erased:
        return reject
    record = _record_in(reject)
    content = record.user if record else reject.content.decode(errors="replace")
    for login in erased.named_in([reject.place, reject.reason, content]):
        if pseudonym := erased.pseudonym(login, reject.submit_time):
            reject = reject_without(reject, erased.person(login, pseudonym))
    return reject


def _record_in(reject: Reject) -> UsageRecord | None:
    try:
        return UsageRecord.FromString(reject.content) if reject.content_format == "UsageRecord" else None
    except DecodeError:
        return None


def hashed_key(idempotency_key: str) -> str:
    """Returns what replaces a key that names an erased login, so that a repeat is still recognised."""
    return "sha256:" + hashlib.sha256(idempotency_key.strip().encode()).hexdigest()


def texts_without(entry: Entry, person: Person) -> Entry:
    """Takes the person out of an entry's author, reason and idempotency key."""
    texts = {"who": person.out_of_author(entry.who), "reason": person.out_of_text(entry.reason)}
    if dotted_part(person.login).search(entry.idempotency_key):
        texts["idempotency_key"] = hashed_key(entry.idempotency_key)
    return entry.model_copy(update=texts)


def entry_without(entry: Entry, person: Person) -> Entry:
    change, pseudonyms = entry.change, {person.login: person.pseudonym}
    if isinstance(change, entries.SiteApplied):
        change = change.model_copy(update={"site": _renamed(change.site, pseudonyms)})
    elif isinstance(change, entries.RegistryLoaded):
        change = change.model_copy(update={"registry": _renamed(change.registry, pseudonyms)})
    elif isinstance(change, entries.MemberCapped) and change.login == person.login:
        change = change.model_copy(update={"login": person.pseudonym})
    elif isinstance(change, entries.MembersChanged):
        change = change.model_copy(
            update={"logins": tuple(pseudonyms.get(name, name) for name in change.logins)}
        )
    elif isinstance(change, Closed):
        overridden = tuple(map(person.out_of_text, change.overridden))
        change = change.renamed(person.login, person.pseudonym).model_copy(update={"overridden": overridden})
    return texts_without(entry, person).model_copy(update={"change": change})


def registry_in(entry: Entry) -> Registry | None:
    if isinstance(change := entry.change, entries.SiteApplied):
        return change.site
    if isinstance(change, entries.MembersChanged):
        return Registry(projects={change.project: Project(members=change.logins)})
    return change.registry if isinstance(change, entries.RegistryLoaded) else None


def personal_texts(entry: Entry) -> set[str]:
    """Returns all the texts that `entry_without` may change."""
    texts = {entry.who, entry.reason, entry.idempotency_key}
    if registry := registry_in(entry):
        return texts | logins_in(registry)
    if isinstance(entry.change, entries.MemberCapped):
        texts.add(entry.change.login)
    if isinstance(change := entry.change, Closed):
        texts.update(change.overridden)
        texts.update(booking.item.user for sheet in change.sheets for booking in sheet.bookings())
    return texts


def apply_erasures_to_registry(erased: ErasedLogins, registry: R) -> tuple[R, list[str]]:
    """Replaces erased logins with their pseudonyms, and returns a warning for each of them."""
    logins = sorted(logins_in(registry)) if erased else ()
    pseudonyms = {login: pseudonym for login in logins if (pseudonym := erased.stand_in(login))}
    warnings = [
        f"an erased login is still named here, and is booked as {pseudonym}. Take it out; "
        "or, if it is in use again, run `gridtally person admit LOGIN`"
        for pseudonym in pseudonyms.values()
    ]
    return _renamed(registry, pseudonyms), warnings


def logins_in(registry: Registry) -> set[str]:
    bodies: list[Group | Experiment] = [*registry.groups.values(), *registry.experiments.values()]
    return set(registry.users).union(
        *(project.logins for project in registry.projects.values()), *(body.administrators for body in bodies)
    )


def _renamed(registry: R, pseudonyms: Mapping[str, str]) -> R:
    """Memberships and the default project pass to the pseudonym, so that its jobs are priced as before."""
    if not pseudonyms:
        return registry

    def renamed(logins: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(pseudonyms.get(login, login) for login in logins)

    users = {
        pseudonyms.get(login, login): (
            user.model_copy(update={"name": "", "email": ""}) if login in pseudonyms else user
        )
        for login, user in registry.users.items()
    }
    projects = {}
    for name, project in registry.projects.items():
        periods = tuple(
            period.model_copy(update={"login": pseudonyms.get(period.login, period.login)})
            for period in project.memberships
        )
        undated = {"members": renamed(project.members), "leaders": renamed(project.leaders)}
        projects[name] = project.model_copy(update=undated | {"memberships": periods})
    administered = {
        part: {
            name: body.model_copy(update={"administrators": renamed(body.administrators)})
            for name, body in getattr(registry, part).items()
        }
        for part in ("groups", "experiments")
    }
    return registry.model_copy(update={"users": users, "projects": projects, **administered})
