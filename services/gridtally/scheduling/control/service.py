"""Carries out a plan, and keeps on this host what is needed to undo it."""

import fcntl
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel, ValidationError

from gridtally.atomic_files import whole_file
from gridtally.scheduling.control import rules
from gridtally.values.models import describe_errors
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.private_files import PRIVATE_FILE, PRIVATE_FOLDER


class ControlTarget(Protocol):
    """Reads and writes a scheduler's settings. `SlurmAccounts`, `ConfigFiles` and `Files` are targets."""

    takes_over: bool
    """This says whether a value that Gridtally did not write may be replaced without --force."""

    def read(self, keys: Sequence[rules.Key]) -> Mapping[rules.Key, str]:
        """Returns the current values, and leaves out the keys whose subject does not exist."""

    def write(self, steps: Sequence[rules.PlanStep]) -> None:
        """Writes the planned values. It must be safe to repeat."""


class _RecordFile(BaseModel):
    format_version: Literal[1]
    managed: list[tuple[rules.Key, rules.Managed]]


class ChangeRecord:
    """Makes and records the changes of one purpose, such as `enforce-slurm`, so that they can be undone."""

    def __init__(self, home: Path, purpose: str, target: ControlTarget) -> None:
        self._path = home / "control" / f"{purpose}.json"
        self._target = target

    def plan(self, wanted: Mapping[rules.Key, rules.Wanted], *, force: bool = False) -> list[rules.PlanStep]:
        managed = self.managed()
        keys = sorted({*wanted, *managed})
        values = self._target.read(keys) if keys else {}
        return list(rules.plan(wanted, values, managed, force=force, takes_over=self._target.takes_over))

    def carry_out(self, steps: list[rules.PlanStep]) -> None:
        """Writes the steps. The caller must plan them and carry them out inside one `locked()`."""
        managed = self.managed()
        intended = rules.before_writing(managed, steps)
        if writes := [step for step in steps if step.writes]:
            self._save(intended)
            self._target.write(writes)
            values = self._target.read([step.key for step in writes])
            failed = [step for step in writes if values.get(step.key) != step.planned]
            self._save(rules.after_writing(intended, [step for step in steps if step not in failed]))
            if failed:
                names = ", ".join(" ".join(step.key) for step in failed[:5])
                raise UnavailableError(f"the scheduler reported no error, but did not change {names}")
        elif (kept := rules.after_writing(managed, steps)) != managed:
            self._save(kept)

    def forget(self, keys: Collection[rules.Key]) -> None:
        """Leaves these settings as they are for good. The caller must be inside `locked()`."""
        if keys:
            self._save({key: record for key, record in self.managed().items() if key not in keys})

    @contextmanager
    def locked(self) -> Iterator[None]:
        self._path.parent.mkdir(mode=PRIVATE_FOLDER, exist_ok=True)
        with self._path.with_suffix(".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UnavailableError(f"another command is changing {self._path.stem}") from None
            yield

    def managed(self) -> dict[rules.Key, rules.Managed]:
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

    def _save(self, managed: Mapping[rules.Key, rules.Managed]) -> None:
        stored = _RecordFile(format_version=1, managed=sorted(managed.items()))
        with whole_file(self._path, PRIVATE_FILE) as stream:
            stream.write(stored.model_dump_json(indent=1).encode())


CONTENT = "content"


def wanted_file(
    path: Path, text: str, why: str = "", *, mends: bool = False
) -> dict[rules.Key, rules.Wanted]:
    return {
        rules.Key(str(path.absolute()), CONTENT): rules.Wanted(text.encode().decode("latin-1"), why, mends)
    }


class Files:
    """Treats files as settings. A value is the file's bytes as Latin-1, and is empty if there is no file."""

    takes_over = False

    def read(self, keys: Sequence[rules.Key]) -> dict[rules.Key, str]:
        paths = {key: Path(key.subject) for key in keys}
        return {
            key: path.read_bytes().decode("latin-1") if path.exists() else "" for key, path in paths.items()
        }

    def write(self, steps: Sequence[rules.PlanStep]) -> None:
        for step in steps:
            if step.planned:
                with whole_file(Path(step.key.subject), mode_if_new=0o644) as stream:
                    stream.write(step.planned.encode("latin-1"))
            else:
                Path(step.key.subject).unlink(missing_ok=True)
