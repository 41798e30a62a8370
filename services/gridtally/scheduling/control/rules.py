"""Plans changes to a scheduler from the wanted values, the current values and Gridtally's earlier changes."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple


class Key(NamedTuple):
    subject: str
    """The subject is an account, a group or a file."""
    setting: str


class Wanted(NamedTuple):
    value: str
    """The value is spelt as the scheduler shows it, and is empty for a setting that is not set."""
    why: str = ""
    mends: bool = False
    """This is true for data that nobody edits by hand, so that any change is damage and is overwritten."""


class Managed(NamedTuple):
    """Remembers a setting that Gridtally has changed."""

    original: str
    ours: tuple[str, ...]
    """This is the value last written or, while a write is unconfirmed, the values before and after it."""


class PlanStep(NamedTuple):
    key: Key
    action: Literal["set", "restore", "leave", "forget"]
    current: str | None
    """The current value is None if the subject does not exist."""
    planned: str
    why: str

    @property
    def writes(self) -> bool:
        return self.action in ("set", "restore")


def plan(
    wanted: Mapping[Key, Wanted],
    values: Mapping[Key, str],
    managed: Mapping[Key, Managed],
    *,
    force: bool = False,
    takes_over: bool = True,
) -> Iterator[PlanStep]:
    """Yields the steps to the wanted values, and restores managed settings that are no longer wanted.

    Without `takes_over`, a value that Gridtally did not write is replaced only by force.
    """
    for key in sorted({*wanted, *managed}):
        want, current, record = wanted.get(key), values.get(key), managed.get(key)
        planned = want.value if want else managed[key].original
        unconfirmed = record is not None and len(record.ours) > 1
        foreign = current not in record.ours if record else bool(current) and not takes_over
        if current is None:
            yield PlanStep(
                key, "forget" if record else "leave", current, planned, "the scheduler does not have it"
            )
        elif current == planned and not unconfirmed:
            if not want:
                yield PlanStep(key, "forget", current, planned, "it is as it was")
        elif foreign and not force and not (record and want and want.mends):
            cause = "changed by hand" if record else "not written by Gridtally"
            if want:
                yield PlanStep(key, "leave", current, planned, f"{cause}; --force replaces it")
            else:
                yield PlanStep(key, "forget", current, current, f"{cause}, so it stays")
        elif want:
            yield PlanStep(key, "set", current, planned, want.why)
        else:
            yield PlanStep(key, "restore", current, planned, "as it was before Gridtally changed it")


def before_writing(managed: Mapping[Key, Managed], steps: list[PlanStep]) -> dict[Key, Managed]:
    """Records both the old and the new values as Gridtally's, since a crash may leave either in place."""
    return dict(managed) | {
        key: Managed(managed[key].original if key in managed else current or "", (current or "", planned))
        for key, _, current, planned, _ in (step for step in steps if step.writes)
    }


def after_writing(managed: Mapping[Key, Managed], steps: list[PlanStep]) -> dict[Key, Managed]:
    """Updates the result of `before_writing` with the steps that were carried out."""
    kept = dict(managed)
    for step in steps:
        if step.action == "set":
            kept[step.key] = kept[step.key]._replace(ours=(step.planned,))
        elif step.action != "leave":
            del kept[step.key]
    return kept
