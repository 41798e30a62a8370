"""Records erasures in files, so that restoring an older backup cannot bring a login back.

Every erasure is one small file that never changes, so writers need no lock and folders are merged by copying.
The home has such a folder, and so has every place that backups go to.
"""

import hashlib
import socket
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from gridtally.api.client import Client
from gridtally.atomic_files import whole_file
from gridtally.cli.output import warn
from gridtally.ledger.books import JOURNAL, RESTORING
from gridtally.ledger.context import RequestContext
from gridtally.ledger.documents import message_kind
from gridtally.ledger.journal.entries import Admitted, Entry, Erased
from gridtally.ledger.journal.policy import Policy
from gridtally.values.models import StrictModel, describe_errors
from gridtally_probe.errors import GridtallyError, InputError
from gridtally_probe.private_files import PRIVATE_FOLDER
from gridtally_probe.wire import backups_pb2 as wire

ERASURES_FOLDER = "gridtally-erasures"
MAX_RECORD_BYTES = 10_000
BACKUP_FOLDERS = message_kind("backup-folder", wire.BackupFolder)
"""These are the folders that this installation's backups were written to or read from."""


class ErasureRecord(StrictModel):
    format_version: Literal[1] = 1
    books: str
    """This identifies the installation (see `origin_of`), since several may back up to one folder."""
    entry: Entry
    """This is the erasure, or the admission that ends one, without its author and reason."""


def origin_of(first_entry: Entry) -> str:
    """Returns an identifier that an installation shares with all its backups."""
    return f"{first_entry.time}/{first_entry.source or first_entry.change.kind}"


def records_in(policy: Policy) -> list[ErasureRecord]:
    anonymous = {"who": "", "reason": "", "idempotency_key": "", "request_digest": None}
    entries = [entry for kind in (Erased, Admitted) for entry, _ in policy.entries_of(kind)]
    return [
        ErasureRecord(books=origin_of(policy.entries[0]), entry=entry.model_copy(update=anonymous))
        for entry in sorted(entries, key=lambda entry: entry.number)
    ]


def parse_record(content: bytes, place: object) -> ErasureRecord:
    try:
        record = ErasureRecord.model_validate_json(content)
    except ValidationError as error:
        raise InputError(f"{place}: not the record of an erasure: {describe_errors(error)[:200]}") from None
    if not isinstance(record.entry.change, Erased | Admitted):
        raise InputError(f"{place}: not the record of an erasure")
    return record


def read_records(folder: Path) -> list[ErasureRecord]:
    """Returns the records in a folder, or none if the folder does not exist."""
    records = []
    try:
        for path in sorted(folder.iterdir()) if folder.exists() else ():
            if path.suffix == ".json" and not path.name.startswith("."):
                with path.open("rb") as stream:
                    records.append(parse_record(stream.read(MAX_RECORD_BYTES), path))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    return records


def write_records(folder: Path, records: Iterable[ErasureRecord]) -> None:
    try:
        for content in map(encode_record, records):
            path = folder / f"{hashlib.sha256(content).hexdigest()[:16]}.json"
            if not path.exists():
                folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
                with whole_file(path, 0o600, replace=False) as stream:
                    stream.write(content)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None


def encode_record(record: ErasureRecord) -> bytes:
    return record.model_dump_json(exclude_none=True).encode()


def record_in_home(context: RequestContext) -> None:
    if context.home:
        write_records(context.home / ERASURES_FOLDER, records_in(context.books.policy()))


def list_erasures(context: RequestContext, request: wire.ListErasuresRequest) -> wire.ListErasuresResponse:
    store = context.books.store
    records = read_records(context.home / ERASURES_FOLDER) if context.home else []
    if not any(store.scan(JOURNAL, [RESTORING])):
        records += records_in(context.books.policy())
    return wire.ListErasuresResponse(
        records=dict.fromkeys(map(encode_record, records)), backup_folders=BACKUP_FOLDERS.values(store)
    )


def note_backup_folder(
    context: RequestContext, request: wire.NoteBackupFolderRequest
) -> wire.NoteBackupFolderResponse:
    folder = request.folder
    if not (folder.host and folder.path.startswith("/") and len(folder.host + folder.path) < 5000):
        raise InputError("a folder of backups has a host and an absolute path")
    folder.backup_time = context.books.now() if request.has_new_backup else 0
    BACKUP_FOLDERS.update(
        context.books.store,
        f"{folder.host}:{folder.path}",
        lambda known: folder if request.has_new_backup else known or folder,
    )
    return wire.NoteBackupFolderResponse()


def known_erasures(client: Client) -> tuple[list[ErasureRecord], list[wire.BackupFolder]]:
    """Returns the erasures in the journal and in the home folder, and the folders that hold backups."""
    response = client.call(wire.ListErasuresRequest(), wire.ListErasuresResponse)
    records = [parse_record(content, "the service's answer") for content in response.records]
    return records, list(response.backup_folders)


def register_backup_folder(client: Client, backup: Path, *, is_new: bool) -> None:
    """Has future erasures recorded beside the backup. A new backup also gets the earlier ones."""
    if not backup.is_file():
        return
    folder = backup.resolve().parent
    try:
        place = wire.BackupFolder(host=socket.gethostname(), path=str(folder))
        client.call(
            wire.NoteBackupFolderRequest(folder=place, has_new_backup=is_new), wire.NoteBackupFolderResponse
        )
        if is_new:
            write_records(folder / ERASURES_FOLDER, known_erasures(client)[0])
    except (GridtallyError, UnicodeError) as error:
        warn(f"erasures cannot be recorded beside {backup}: {error}")


def record_beside_backups(client: Client) -> None:
    records, folders = known_erasures(client)
    for folder in folders:
        cause = "it is on another host"
        if folder.host == socket.gethostname():
            try:
                write_records(Path(folder.path, ERASURES_FOLDER), records)
                continue
            except GridtallyError as error:
                cause = str(error)
        warn(
            f"this is not recorded beside the backups in {folder.host}:{folder.path} ({cause}). "
            f"If they are still kept, copy the home's folder {ERASURES_FOLDER} beside them"
        )
