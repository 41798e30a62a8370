"""Files that Gridtally writes for a scheduler to read."""

from collections.abc import Sequence
from pathlib import Path

from gridtally.core.plans import Key, Step, Wanted
from gridtally.whole_files import whole_file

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
    with whole_file(path, mode_if_new=0o644) as stream:
        stream.write(content)
