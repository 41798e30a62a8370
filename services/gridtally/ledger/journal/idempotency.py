"""Tells a repeated command from a different command that reuses its idempotency key."""

import hashlib
from typing import Any

import msgspec
from google.protobuf.json_format import MessageToDict

from gridtally.ledger.context import RequestContext
from gridtally.ledger.erasure.records import hashed_key
from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.visibility import STAFF
from gridtally_probe.errors import InputError
from gridtally_probe.wire.admin_pb2 import Decision

# These fields only say where input came from. The same content from another file is the same command.
_PLACES = ("file.name", "grants.place", "tables.name", "tables.rows.line")


def request_digest(request: Any) -> str:
    """Hashes the RPC, its arguments and the reason, but not who asks or whether it is a dry run."""
    decision: Decision = request.decision
    arguments = MessageToDict(request, preserving_proto_field_name=True)
    del arguments["decision"]
    for place in _PLACES:
        _drop(arguments, place)
    parts = [
        decision.idempotency_key.strip(),
        request.DESCRIPTOR.name,
        decision.reason.strip(),
        decision.arguments_digest or arguments,
    ]
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()


def _drop(value: Any, path: str) -> None:
    name, _, rest = path.partition(".")
    for fields in value if isinstance(value, list) else [value]:
        if not rest:
            fields.pop(name, None)
        elif name in fields:
            _drop(fields[name], rest)


def entry_with_key(context: RequestContext, policy: Policy, decision: Decision) -> Entry | None:
    """Returns the entry that has the decision's key. Raises if it is known to be for another request."""
    key = decision.idempotency_key.strip()
    hidden = hashed_key(key)
    for entry in policy.entries if key else ():
        if entry.idempotency_key.strip() in (key, hidden):
            if entry.request_digest not in (None, context.request_digest):
                raise key_in_use(context, entry)
            return entry
    return None


def key_in_use(context: RequestContext, entry: Entry) -> InputError:
    summary = f" ({context.books.policy().summary(entry.change)})" if context.caller.role in STAFF else ""
    return InputError(
        f"the key {entry.idempotency_key.strip()[:100]!r} belongs to journal entry {entry.number}{summary}, "
        "which was booked for another command, other arguments or another reason. "
        "Nothing was changed: give this command a key of its own"
    )


def already_booked(policy: Policy, entry: Entry) -> str:
    return f"already booked as journal entry {entry.number}: {policy.summary(entry.change)}"
