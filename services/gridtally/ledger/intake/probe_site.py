"""A probe speaks for its own site alone, and never as an import."""

from typing import Any

from google.protobuf.message import Message

from gridtally_probe.batching import records_in
from gridtally_probe.wire.usage_pb2 import Reject, UsageBatch

ORIGINAL_ID = "original_id"
"""Under this key, a reject's context has its id from before a login was erased. No probe may set it."""


def overreach(batch: UsageBatch, site: str) -> str | None:
    """Returns what the batch holds that a probe of this site may not send."""
    if batch.import_id:
        return "an import's id"
    if any(ORIGINAL_ID in reject.context for reject in batch.rejects):
        return "the id of a record that is set aside"
    sites = {record.site for record in (*batch.records, *batch.table.shapes)}
    sites |= {reject.site for reject in batch.rejects}
    sites |= {part.site for part in _single_parts(batch).values()}
    others = sites - {site}
    return f"data of site {min(others)[:70]!r}" if others else None


def confined(batch: UsageBatch, site: str, place: str) -> UsageBatch:
    """Returns the site's own part of the batch. The rest is set aside under the sender's name."""
    if not overreach(batch, site):
        return batch
    version = batch.format_version
    allowed = UsageBatch(format_version=version)

    def refuse(what: str, content: bytes, content_format: str) -> None:
        reason = f"a probe of site {site} may not send {what}"
        reject = Reject(site=site, place=place, reason=reason, format_version=version)
        reject.content, reject.content_format = content, content_format
        allowed.rejects.append(reject)

    try:
        records = records_in(batch)
    except ValueError as error:
        refuse(f"a malformed batch: {error}", batch.SerializeToString(deterministic=True), "UsageBatch")
        return allowed
    for record in records:
        if record.site == site:
            allowed.records.append(record)
        else:
            content = record.SerializeToString(deterministic=True)
            refuse(f"data of site {record.site[:70]!r}", content, "UsageRecord")
    parts = [UsageBatch(rejects=[reject]) for reject in batch.rejects]
    parts += [UsageBatch(**{name: part}) for name, part in _single_parts(batch).items()]
    for part in (*parts, UsageBatch(import_id=batch.import_id)):
        part.format_version = version
        if what := overreach(part, site):
            refuse(what, part.SerializeToString(deterministic=True), "UsageBatch")
        else:
            allowed.MergeFrom(part)
    return allowed


def _single_parts(batch: UsageBatch) -> dict[str, Any]:
    """Returns the heartbeat, the snapshot and the like. A list of their names could miss a new one."""
    return {
        field.name: part
        for field, part in batch.ListFields()
        if isinstance(part, Message) and field.name != "table"
    }
