"""AdminService."""

from gridtally.api.routes import AUDITORS, OPERATORS, Route
from gridtally.books import (
    corrections,
    grants,
    imports,
    journal,
    previews,
    rerating,
    sites,
    sources,
    triage,
    upkeep,
)

ROUTES = {
    "ApplySite": Route(sites.apply_site, OPERATORS),
    "PreviewChange": Route(previews.preview_change, OPERATORS, reads_charges=True),
    "Rerate": Route(rerating.continue_rerating, OPERATORS),
    "AddGrants": Route(grants.add_grants, OPERATORS),
    "TransferHours": Route(grants.transfer_hours, OPERATORS, reads_charges=True),
    "RefundJobs": Route(corrections.refund_jobs, OPERATORS, reads_charges=True),
    "MoveJobs": Route(corrections.move_jobs, OPERATORS, reads_charges=True),
    "VoidJobs": Route(corrections.void_jobs, OPERATORS),
    "NoteImport": Route(imports.note_import, OPERATORS),
    "ListImports": Route(imports.list_imports, AUDITORS),
    "ListRejects": Route(triage.list_rejects, AUDITORS),
    "RetryRejects": Route(triage.retry_rejects, OPERATORS),
    "DismissRejects": Route(triage.dismiss_rejects, OPERATORS),
    "RetireSource": Route(sources.retire_source, OPERATORS),
    "ListJournal": Route(journal.list_journal, AUDITORS),
    "Verify": Route(upkeep.verify, AUDITORS),
    "Sweep": Route(upkeep.sweep_now, OPERATORS),
}
