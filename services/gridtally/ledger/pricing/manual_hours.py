"""Hours that an operator charges or credits are stored as a run, so that they reach all totals."""

from typing import cast

from gridtally.ledger.journal.entries import Entry, ManualCharge
from gridtally.ledger.journal.policy import Policy
from gridtally_probe.reading import run_key
from gridtally_probe.wire.charges_pb2 import Price
from gridtally_probe.wire.usage_pb2 import ORIGIN_FILE, SCHEDULER_OTHER, Attempt, UsageRecord

MANUAL_CLUSTER = "(manual)"
_ID_PREFIX = "manual-"


def manual_record(entry: Entry) -> UsageRecord | None:
    """Returns the record that stands for an entry's hours, if it has any."""
    charge = entry.change
    if not isinstance(charge, ManualCharge) or not charge.millis:
        return None
    noon, name = charge.day * 86_400 + 43_200, f"{_ID_PREFIX}{entry.number}"
    return UsageRecord(
        site=charge.site,
        cluster=MANUAL_CLUSTER,
        scheduler=SCHEDULER_OTHER,
        origin=ORIGIN_FILE,
        local_id=name,
        job_id=name,
        account=charge.project,
        submit_time=noon,
        finished=True,
        attempts=[Attempt(start_time=noon, end_time=noon)],
    )


def manual_entry(policy: Policy, record: UsageRecord) -> tuple[Entry, ManualCharge] | None:
    """Returns the entry behind a record. A record that merely looks like one has none, and is a job."""
    number = record.local_id.removeprefix(_ID_PREFIX) if record.cluster == MANUAL_CLUSTER else ""
    if number.isdecimal() and 0 < int(number) <= policy.number:
        entry = policy.entries[int(number) - 1]
        if (own := manual_record(entry)) and run_key(own) == run_key(record):
            return entry, cast(ManualCharge, entry.change)
    return None


def fill_in_manual(price: Price, policy: Policy, charge: ManualCharge) -> None:
    """A credit counts as a refund. The slice is secondary, so that it shows only by category."""
    price.project, price.kind = policy.membership.renamed(charge.project, charge.on), "manual"
    price.first_day = price.last_day = charge.day
    price.slices.add(
        day=charge.day,
        category=charge.category,
        secondary=True,
        charged_millis=max(charge.millis, 0),
        refunded_millis=max(-charge.millis, 0),
    )
