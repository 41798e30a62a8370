"""What to change in a scheduler, from what is wanted, what is there, and what Gridtally did before."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple


class Key(NamedTuple):
    subject: str
    """An account, a group or a file."""
    setting: str


class Wanted(NamedTuple):
    value: str
    """Spelt as the scheduler shows it. Empty: not set."""
    why: str = ""
    mends: bool = False
    """For data that nobody edits: a change to it is damage, and is written over."""


class Managed(NamedTuple):
    """A setting that Gridtally has changed."""

    original: str
    ours: tuple[str, ...]
    """The value last written. While a write is unconfirmed: the value before it, and the value after."""


class PlanStep(NamedTuple):
    key: Key
    action: Literal["set", "restore", "leave", "forget"]
    now: str | None
    """None where the subject does not exist."""
    then: str
    why: str

    @property
    def writes(self) -> bool:
        return self.action in ("set", "restore")


def plan(
    wanted: Mapping[Key, Wanted],
    found: Mapping[Key, str],
    managed: Mapping[Key, Managed],
    *,
    force: bool = False,
    takes_over: bool = True,
) -> Iterator[PlanStep]:
    """What is managed and no longer wanted is restored, so wanting nothing undoes everything.

    Without `takes_over`, a value that Gridtally did not write is replaced only by force.
    """
    for key in sorted({*wanted, *managed}):
        want, now, held = wanted.get(key), found.get(key), managed.get(key)
        then = want.value if want else managed[key].original
        unconfirmed = held is not None and len(held.ours) > 1
        foreign = now not in held.ours if held else bool(now) and not takes_over
        if now is None:
            yield PlanStep(key, "forget" if held else "leave", now, then, "the scheduler does not have it")
        elif now == then and not unconfirmed:
            if not want:
                yield PlanStep(key, "forget", now, then, "it is as it was")
        elif foreign and not force and not (held and want and want.mends):
            cause = "changed by hand" if held else "not written by Gridtally"
            if want:
                yield PlanStep(key, "leave", now, then, f"{cause}; --force replaces it")
            else:
                yield PlanStep(key, "forget", now, now, f"{cause}, so it stays")
        elif want:
            yield PlanStep(key, "set", now, then, want.why)
        else:
            yield PlanStep(key, "restore", now, then, "as it was before Gridtally changed it")


def before_writing(managed: Mapping[Key, Managed], steps: list[PlanStep]) -> dict[Key, Managed]:
    """After a crash either value may be there, and both are known to be Gridtally's."""
    return dict(managed) | {
        key: Managed(managed[key].original if key in managed else now or "", (now or "", then))
        for key, _, now, then, _ in (step for step in steps if step.writes)
    }


def after_writing(managed: Mapping[Key, Managed], steps: list[PlanStep]) -> dict[Key, Managed]:
    """Takes the result of `before_writing`, and the steps that were carried out."""
    kept = dict(managed)
    for step in steps:
        if step.action == "set":
            kept[step.key] = kept[step.key]._replace(ours=(step.then,))
        elif step.action != "leave":
            del kept[step.key]
    return kept
