"""BackupService."""

from gridtally.api.routes import OPERATORS, Route
from gridtally.books import backups, erasure_records, restoring

ROUTES = {
    "ListFactKinds": Route(backups.list_fact_kinds, OPERATORS),
    "ReadFacts": Route(backups.read_facts, OPERATORS),
    "ReadRuns": Route(backups.read_runs, OPERATORS),
    "BeginRestore": Route(restoring.begin_restore, OPERATORS),
    "RestorePage": Route(restoring.restore_page, OPERATORS),
    "FinishRestore": Route(restoring.finish_restore, OPERATORS),
    "ListErasures": Route(erasure_records.list_erasures, OPERATORS),
    "NoteBackupFolder": Route(erasure_records.note_backup_folder, OPERATORS),
}
