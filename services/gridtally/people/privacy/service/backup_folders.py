"""Keeping the record of erasures beside the backups, where it outlives the home."""

import socket
from pathlib import Path

from gridtally.api.client import Client
from gridtally.cli.output import warn
from gridtally.people.privacy.service.erasure_records import (
    ERASURES_FOLDER,
    ErasureRecord,
    parse_record,
    write_records,
)
from gridtally_probe.errors import GridtallyError
from gridtally_probe.wire import backups_pb2 as wire


def known_erasures(client: Client) -> tuple[list[ErasureRecord], list[wire.BackupFolder]]:
    """Those of the books and of their home, and the folders of their backups."""
    response = client.call(wire.ListErasuresRequest(), wire.ListErasuresResponse)
    records = [parse_record(content, "the service's answer") for content in response.records]
    return records, list(response.backup_folders)


def watch_backup_folder(client: Client, backup: Path, *, is_new: bool) -> None:
    """Has later erasures recorded beside the backup. Beside a new one it also records the earlier ones."""
    if not backup.is_file():
        return
    folder = backup.resolve().parent
    try:
        place = wire.BackupFolder(host=socket.gethostname(), path=str(folder))
        client.call(wire.NoteBackupFolderRequest(folder=place), wire.NoteBackupFolderResponse)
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
