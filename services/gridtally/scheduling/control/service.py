"""Carries out a plan, and keeps on this host what is needed to undo it."""

import fcntl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel, ValidationError

from gridtally.atomic_files import whole_file
from gridtally.scheduling.control.rules import (
    Key,
    Managed,
    PlanStep,
    Wanted,
    after_writing,
    before_writing,
    plan,
)
from gridtally.values.models import describe_errors
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.private_files import PRIVATE_FILE, PRIVATE_FOLDER


class ControlTarget(Protocol):
    """Settings of a scheduler: `slurm.Accounts`, `htcondor.ConfigFiles` or `files.Files`."""

    takes_over: bool
    """Whether a value from before Gridtally may be replaced without force."""

    def read(self, keys: Sequence[Key]) -> Mapping[Key, str]:
        """Leaves out the keys whose subject does not exist."""

    def write(self, steps: Sequence[PlanStep]) -> None:
        """Must be safe to repeat."""


class _RecordFile(BaseModel):
    format_version: Literal[1]
    managed: list[tuple[Key, Managed]]


class ChangeRecord:
    """All that one purpose, such as `enforce-slurm`, has changed."""

    def __init__(self, home: Path, purpose: str, target: ControlTarget) -> None:
        self._path = home / "control" / f"{purpose}.json"
        self._target = target

    def plan(self, wanted: Mapping[Key, Wanted], *, force: bool = False) -> list[PlanStep]:
        managed = self.managed()
        keys = sorted({*wanted, *managed})
        found = self._target.read(keys) if keys else {}
        return list(plan(wanted, found, managed, force=force, takes_over=self._target.takes_over))

    def carry_out(self, steps: list[PlanStep]) -> None:
        """Plan and carry out under one `alone`."""
        managed = self.managed()
        intended = before_writing(managed, steps)
        if writes := [step for step in steps if step.writes]:
            self._keep(intended)
            self._target.write(writes)
            found = self._target.read([step.key for step in writes])
            failed = [step for step in writes if found.get(step.key) != step.then]
            self._keep(after_writing(intended, [step for step in steps if step not in failed]))
            if failed:
                names = ", ".join(" ".join(step.key) for step in failed[:5])
                raise UnavailableError(f"the scheduler reported no fault, but did not change {names}")
        elif (kept := after_writing(managed, steps)) != managed:
            self._keep(kept)

    @contextmanager
    def alone(self) -> Iterator[None]:
        self._path.parent.mkdir(mode=PRIVATE_FOLDER, exist_ok=True)
        with self._path.with_suffix(".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UnavailableError(f"another command is at work on {self._path.stem}") from None
            yield

    def managed(self) -> dict[Key, Managed]:
        try:
            return dict(_RecordFile.model_validate_json(self._path.read_bytes()).managed)
        except FileNotFoundError:
            return {}
        except ValidationError as error:
            raise InputError(
                f"{self._path}: is damaged, or from a later release ({describe_errors(error)[:200]}). "
                "It says what "
                "Gridtally changed: put a copy back, or restore the scheduler by hand and remove it"
            ) from error

    def _keep(self, managed: Mapping[Key, Managed]) -> None:
        stored = _RecordFile(format_version=1, managed=sorted(managed.items()))
        with whole_file(self._path, PRIVATE_FILE) as stream:
            stream.write(stored.model_dump_json(indent=1).encode())


CONTENT = "content"


def wanted_file(path: Path, text: str, why: str = "", *, mends: bool = False) -> dict[Key, Wanted]:
    return {Key(str(path.absolute()), CONTENT): Wanted(text.encode().decode("latin-1"), why, mends)}


class Files:
    """A file's value is its bytes as Latin-1, so that any file can be put back as it was. Empty: no file."""

    takes_over = False

    def read(self, keys: Sequence[Key]) -> dict[Key, str]:
        paths = {key: Path(key.subject) for key in keys}
        return {
            key: path.read_bytes().decode("latin-1") if path.exists() else "" for key, path in paths.items()
        }

    def write(self, steps: Sequence[PlanStep]) -> None:
        for step in steps:
            if step.then:
                replace_file(Path(step.key.subject), step.then.encode("latin-1"))
            else:
                Path(step.key.subject).unlink(missing_ok=True)


def replace_file(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, also after a power cut."""
    with whole_file(path, mode_if_new=0o644) as stream:
        stream.write(content)
