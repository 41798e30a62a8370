"""Only operators may back up and restore the books."""

from gridtally.api.routing import OPERATORS, Route
from gridtally.operations.backups.service import backup, restore
from gridtally.people.privacy.service import erasure_records

ROUTES = {
    "ListFactKinds": Route(backup.list_fact_kinds, OPERATORS),
    "ReadFacts": Route(backup.read_facts, OPERATORS),
    "ReadRuns": Route(backup.read_runs, OPERATORS),
    "BeginRestore": Route(restore.begin_restore, OPERATORS),
    "RestorePage": Route(restore.restore_page, OPERATORS),
    "FinishRestore": Route(restore.finish_restore, OPERATORS),
    "ListErasures": Route(erasure_records.list_erasures, OPERATORS),
    "NoteBackupFolder": Route(erasure_records.note_backup_folder, OPERATORS),
}
