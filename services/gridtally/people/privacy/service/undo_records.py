"""Finds a login in the records that commands such as `accounts` and `enforce` keep in order to undo."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from gridtally.ledger.erasure.names import whole_word
from gridtally_probe.errors import InputError


class _UndoRecord(msgspec.Struct):
    managed: list[tuple[tuple[str, str], tuple[str, list[str]]]]


def undo_records_naming(home: Path, login: str) -> Iterator[dict[str, object]]:
    """Of a whole file that was written, only the fact is given, since its text names other people too."""
    for path in sorted(home.glob("control/*.json")):
        try:
            record = msgspec.json.decode(path.read_bytes(), type=_UndoRecord)
        except msgspec.DecodeError as error:
            raise InputError(f"{path}: is damaged, or from a later release ({error})") from None
        for (subject, setting), (original, written) in record.managed:
            where: dict[str, object] = {"file": str(path), "subject": subject, "setting": setting}
            if setting == "content":
                yield from [where] if any(map(whole_word(login).search, (original, *written))) else []
            elif subject.split("/")[2:3] == [login]:
                yield where | {"before": original, "written": written[-1]}
