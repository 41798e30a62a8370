"""Files that Gridtally writes for a scheduler to read."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gridtally.core.plans import Key, Step, Wanted
from gridtally_probe.errors import InputError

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

    def write(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if step.then:
                replace_file(Path(step.key.subject), step.then.encode("latin-1"))
            else:
                Path(step.key.subject).unlink(missing_ok=True)


def replace_file(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, also after a power cut."""
    path = path.resolve()
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: there is no such folder")
    # HTCondor reads every file of a configuration folder, except those that start with a dot.
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".gridtally-")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            draft.chmod(path.stat().st_mode if path.exists() else 0o644)
            os.fsync(descriptor)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
