from gridtally_probe.wire import query_pb2 as _query_pb2
from gridtally_probe.wire import usage_pb2 as _usage_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Decision(_message.Message):
    __slots__ = ("reason", "dry_run", "idempotency_key", "login", "arguments_digest", "expected_digest")
    REASON_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_DIGEST_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_DIGEST_FIELD_NUMBER: _ClassVar[int]
    reason: str
    dry_run: bool
    idempotency_key: str
    login: str
    arguments_digest: str
    expected_digest: str
    def __init__(self, reason: _Optional[str] = ..., dry_run: _Optional[bool] = ..., idempotency_key: _Optional[str] = ..., login: _Optional[str] = ..., arguments_digest: _Optional[str] = ..., expected_digest: _Optional[str] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("journal_number", "summary", "effects", "rerating", "runs_set_aside", "effects_complete", "draft", "digest", "repeated_number")
    JOURNAL_NUMBER_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    EFFECTS_FIELD_NUMBER: _ClassVar[int]
    RERATING_FIELD_NUMBER: _ClassVar[int]
    RUNS_SET_ASIDE_FIELD_NUMBER: _ClassVar[int]
    EFFECTS_COMPLETE_FIELD_NUMBER: _ClassVar[int]
    DRAFT_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    REPEATED_NUMBER_FIELD_NUMBER: _ClassVar[int]
    journal_number: int
    summary: str
    effects: _containers.RepeatedCompositeFieldContainer[Effect]
    rerating: bool
    runs_set_aside: int
    effects_complete: bool
    draft: bytes
    digest: str
    repeated_number: int
    def __init__(self, journal_number: _Optional[int] = ..., summary: _Optional[str] = ..., effects: _Optional[_Iterable[_Union[Effect, _Mapping]]] = ..., rerating: _Optional[bool] = ..., runs_set_aside: _Optional[int] = ..., effects_complete: _Optional[bool] = ..., draft: _Optional[bytes] = ..., digest: _Optional[str] = ..., repeated_number: _Optional[int] = ...) -> None: ...

class Effect(_message.Message):
    __slots__ = ("project", "category", "runs", "charged_millis", "refunded_millis", "granted_millis", "amounts")
    class AmountsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    CHARGED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    GRANTED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    AMOUNTS_FIELD_NUMBER: _ClassVar[int]
    project: str
    category: str
    runs: int
    charged_millis: int
    refunded_millis: int
    granted_millis: int
    amounts: _containers.ScalarMap[str, str]
    def __init__(self, project: _Optional[str] = ..., category: _Optional[str] = ..., runs: _Optional[int] = ..., charged_millis: _Optional[int] = ..., refunded_millis: _Optional[int] = ..., granted_millis: _Optional[int] = ..., amounts: _Optional[_Mapping[str, str]] = ...) -> None: ...

class File(_message.Message):
    __slots__ = ("name", "content")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    name: str
    content: bytes
    def __init__(self, name: _Optional[str] = ..., content: _Optional[bytes] = ...) -> None: ...

class ApplySiteRequest(_message.Message):
    __slots__ = ("decision", "file", "force")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    file: File
    force: bool
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., file: _Optional[_Union[File, _Mapping]] = ..., force: _Optional[bool] = ...) -> None: ...

class ApplySiteResponse(_message.Message):
    __slots__ = ("outcome", "warnings", "price_changes")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    PRICE_CHANGES_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    warnings: _containers.RepeatedScalarFieldContainer[str]
    price_changes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, outcome: _Optional[_Union[Outcome, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ..., price_changes: _Optional[_Iterable[str]] = ...) -> None: ...

class PreviewChangeRequest(_message.Message):
    __slots__ = ("draft", "page_token")
    DRAFT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    draft: bytes
    page_token: str
    def __init__(self, draft: _Optional[bytes] = ..., page_token: _Optional[str] = ...) -> None: ...

class PreviewChangeResponse(_message.Message):
    __slots__ = ("effects", "runs_checked", "runs_set_aside", "next_page_token")
    EFFECTS_FIELD_NUMBER: _ClassVar[int]
    RUNS_CHECKED_FIELD_NUMBER: _ClassVar[int]
    RUNS_SET_ASIDE_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    effects: _containers.RepeatedCompositeFieldContainer[Effect]
    runs_checked: int
    runs_set_aside: int
    next_page_token: str
    def __init__(self, effects: _Optional[_Iterable[_Union[Effect, _Mapping]]] = ..., runs_checked: _Optional[int] = ..., runs_set_aside: _Optional[int] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class RerateRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RerateResponse(_message.Message):
    __slots__ = ("done", "runs_checked", "runs_set_aside", "effects")
    DONE_FIELD_NUMBER: _ClassVar[int]
    RUNS_CHECKED_FIELD_NUMBER: _ClassVar[int]
    RUNS_SET_ASIDE_FIELD_NUMBER: _ClassVar[int]
    EFFECTS_FIELD_NUMBER: _ClassVar[int]
    done: bool
    runs_checked: int
    runs_set_aside: int
    effects: _containers.RepeatedCompositeFieldContainer[Effect]
    def __init__(self, done: _Optional[bool] = ..., runs_checked: _Optional[int] = ..., runs_set_aside: _Optional[int] = ..., effects: _Optional[_Iterable[_Union[Effect, _Mapping]]] = ...) -> None: ...

class AddGrantsRequest(_message.Message):
    __slots__ = ("decision", "grants", "described_projects")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    GRANTS_FIELD_NUMBER: _ClassVar[int]
    DESCRIBED_PROJECTS_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    grants: _containers.RepeatedCompositeFieldContainer[GrantFields]
    described_projects: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., grants: _Optional[_Iterable[_Union[GrantFields, _Mapping]]] = ..., described_projects: _Optional[_Iterable[str]] = ...) -> None: ...

class GrantFields(_message.Message):
    __slots__ = ("fields", "place")
    class FieldsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    PLACE_FIELD_NUMBER: _ClassVar[int]
    fields: _containers.ScalarMap[str, str]
    place: str
    def __init__(self, fields: _Optional[_Mapping[str, str]] = ..., place: _Optional[str] = ...) -> None: ...

class AddGrantsResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    def __init__(self, outcome: _Optional[_Union[Outcome, _Mapping]] = ...) -> None: ...

class TransferHoursRequest(_message.Message):
    __slots__ = ("decision", "grant_id", "hours", "target")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    GRANT_ID_FIELD_NUMBER: _ClassVar[int]
    HOURS_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    grant_id: str
    hours: str
    target: GrantFields
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., grant_id: _Optional[str] = ..., hours: _Optional[str] = ..., target: _Optional[_Union[GrantFields, _Mapping]] = ...) -> None: ...

class TransferHoursResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    def __init__(self, outcome: _Optional[_Union[Outcome, _Mapping]] = ...) -> None: ...

class RenewGrantsRequest(_message.Message):
    __slots__ = ("decision", "projects", "categories", "from_date", "to_date", "hours_percent", "carry_percent", "cap", "carry_debt", "correct")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    TO_DATE_FIELD_NUMBER: _ClassVar[int]
    HOURS_PERCENT_FIELD_NUMBER: _ClassVar[int]
    CARRY_PERCENT_FIELD_NUMBER: _ClassVar[int]
    CAP_FIELD_NUMBER: _ClassVar[int]
    CARRY_DEBT_FIELD_NUMBER: _ClassVar[int]
    CORRECT_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    projects: _containers.RepeatedScalarFieldContainer[str]
    categories: _containers.RepeatedScalarFieldContainer[str]
    from_date: str
    to_date: str
    hours_percent: str
    carry_percent: str
    cap: str
    carry_debt: bool
    correct: bool
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., projects: _Optional[_Iterable[str]] = ..., categories: _Optional[_Iterable[str]] = ..., from_date: _Optional[str] = ..., to_date: _Optional[str] = ..., hours_percent: _Optional[str] = ..., carry_percent: _Optional[str] = ..., cap: _Optional[str] = ..., carry_debt: _Optional[bool] = ..., correct: _Optional[bool] = ...) -> None: ...

class RenewGrantsResponse(_message.Message):
    __slots__ = ("outcome", "renewals")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    RENEWALS_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    renewals: _containers.RepeatedCompositeFieldContainer[GrantRenewal]
    def __init__(self, outcome: _Optional[_Union[Outcome, _Mapping]] = ..., renewals: _Optional[_Iterable[_Union[GrantRenewal, _Mapping]]] = ...) -> None: ...

class GrantRenewal(_message.Message):
    __slots__ = ("project", "category", "grant_id", "ending_millis", "left_millis", "granted_millis", "carried_millis", "change", "unit")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    GRANT_ID_FIELD_NUMBER: _ClassVar[int]
    ENDING_MILLIS_FIELD_NUMBER: _ClassVar[int]
    LEFT_MILLIS_FIELD_NUMBER: _ClassVar[int]
    GRANTED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    CARRIED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    CHANGE_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    project: str
    category: str
    grant_id: str
    ending_millis: int
    left_millis: int
    granted_millis: int
    carried_millis: int
    change: str
    unit: str
    def __init__(self, project: _Optional[str] = ..., category: _Optional[str] = ..., grant_id: _Optional[str] = ..., ending_millis: _Optional[int] = ..., left_millis: _Optional[int] = ..., granted_millis: _Optional[int] = ..., carried_millis: _Optional[int] = ..., change: _Optional[str] = ..., unit: _Optional[str] = ...) -> None: ...

class JobChoice(_message.Message):
    __slots__ = ("job_ids", "all_runs", "selection", "window_start", "window_end", "hosts", "states")
    JOB_IDS_FIELD_NUMBER: _ClassVar[int]
    ALL_RUNS_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    WINDOW_START_FIELD_NUMBER: _ClassVar[int]
    WINDOW_END_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    job_ids: _containers.RepeatedScalarFieldContainer[str]
    all_runs: bool
    selection: _query_pb2.Selection
    window_start: str
    window_end: str
    hosts: str
    states: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, job_ids: _Optional[_Iterable[str]] = ..., all_runs: _Optional[bool] = ..., selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., window_start: _Optional[str] = ..., window_end: _Optional[str] = ..., hosts: _Optional[str] = ..., states: _Optional[_Iterable[str]] = ...) -> None: ...

class RefundJobsRequest(_message.Message):
    __slots__ = ("decision", "jobs", "percent", "overlap")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    PERCENT_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    jobs: JobChoice
    percent: str
    overlap: bool
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., jobs: _Optional[_Union[JobChoice, _Mapping]] = ..., percent: _Optional[str] = ..., overlap: _Optional[bool] = ...) -> None: ...

class RefundJobsResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    def __init__(self, outcome: _Optional[_Union[Outcome, _Mapping]] = ...) -> None: ...

class MoveJobsRequest(_message.Message):
    __slots__ = ("decision", "jobs", "project")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    jobs: JobChoice
    project: str
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., jobs: _Optional[_Union[JobChoice, _Mapping]] = ..., project: _Optional[str] = ...) -> None: ...

class MoveJobsResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    def __init__(self, outcome: _Optional[_Union[Outcome, _Mapping]] = ...) -> None: ...

class VoidJobsRequest(_message.Message):
    __slots__ = ("decision", "jobs", "import_id", "undo")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    IMPORT_ID_FIELD_NUMBER: _ClassVar[int]
    UNDO_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    jobs: JobChoice
    import_id: int
    undo: bool
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., jobs: _Optional[_Union[JobChoice, _Mapping]] = ..., import_id: _Optional[int] = ..., undo: _Optional[bool] = ...) -> None: ...

class VoidJobsResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    def __init__(self, outcome: _Optional[_Union[Outcome, _Mapping]] = ...) -> None: ...

class Import(_message.Message):
    __slots__ = ("id", "site", "files", "records", "time", "who", "void", "timezone", "number", "unfinished", "inputs")
    ID_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    WHO_FIELD_NUMBER: _ClassVar[int]
    VOID_FIELD_NUMBER: _ClassVar[int]
    TIMEZONE_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    id: int
    site: str
    files: _containers.RepeatedScalarFieldContainer[str]
    records: int
    time: int
    who: str
    void: bool
    timezone: str
    number: int
    unfinished: bool
    inputs: _containers.RepeatedCompositeFieldContainer[ImportInput]
    def __init__(self, id: _Optional[int] = ..., site: _Optional[str] = ..., files: _Optional[_Iterable[str]] = ..., records: _Optional[int] = ..., time: _Optional[int] = ..., who: _Optional[str] = ..., void: _Optional[bool] = ..., timezone: _Optional[str] = ..., number: _Optional[int] = ..., unfinished: _Optional[bool] = ..., inputs: _Optional[_Iterable[_Union[ImportInput, _Mapping]]] = ...) -> None: ...

class ImportInput(_message.Message):
    __slots__ = ("name_digest", "first_job_digest", "size_bytes", "rows", "read_to_end", "failed", "charged_by")
    NAME_DIGEST_FIELD_NUMBER: _ClassVar[int]
    FIRST_JOB_DIGEST_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    READ_TO_END_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    CHARGED_BY_FIELD_NUMBER: _ClassVar[int]
    name_digest: int
    first_job_digest: int
    size_bytes: int
    rows: int
    read_to_end: bool
    failed: bool
    charged_by: int
    def __init__(self, name_digest: _Optional[int] = ..., first_job_digest: _Optional[int] = ..., size_bytes: _Optional[int] = ..., rows: _Optional[int] = ..., read_to_end: _Optional[bool] = ..., failed: _Optional[bool] = ..., charged_by: _Optional[int] = ...) -> None: ...

class NoteImportRequest(_message.Message):
    __slots__ = ("details", "ended", "dry_run")
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    details: Import
    ended: bool
    dry_run: bool
    def __init__(self, details: _Optional[_Union[Import, _Mapping]] = ..., ended: _Optional[bool] = ..., dry_run: _Optional[bool] = ...) -> None: ...

class NoteImportResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListImportsRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListImportsResponse(_message.Message):
    __slots__ = ("imports", "next_page_token")
    IMPORTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    imports: _containers.RepeatedCompositeFieldContainer[Import]
    next_page_token: str
    def __init__(self, imports: _Optional[_Iterable[_Union[Import, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListRejectsRequest(_message.Message):
    __slots__ = ("page_size", "page_token", "search", "sort")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    SORT_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    search: str
    sort: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., search: _Optional[str] = ..., sort: _Optional[str] = ...) -> None: ...

class ListRejectsResponse(_message.Message):
    __slots__ = ("rejects", "next_page_token", "total", "matching", "dismissed")
    REJECTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    MATCHING_FIELD_NUMBER: _ClassVar[int]
    DISMISSED_FIELD_NUMBER: _ClassVar[int]
    rejects: _containers.RepeatedCompositeFieldContainer[HeldReject]
    next_page_token: str
    total: int
    matching: int
    dismissed: int
    def __init__(self, rejects: _Optional[_Iterable[_Union[HeldReject, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., total: _Optional[int] = ..., matching: _Optional[int] = ..., dismissed: _Optional[int] = ...) -> None: ...

class HeldReject(_message.Message):
    __slots__ = ("id", "reject", "time")
    ID_FIELD_NUMBER: _ClassVar[int]
    REJECT_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    id: str
    reject: _usage_pb2.Reject
    time: int
    def __init__(self, id: _Optional[str] = ..., reject: _Optional[_Union[_usage_pb2.Reject, _Mapping]] = ..., time: _Optional[int] = ...) -> None: ...

class RetryRejectsRequest(_message.Message):
    __slots__ = ("decision", "ids")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., ids: _Optional[_Iterable[str]] = ...) -> None: ...

class RetryRejectsResponse(_message.Message):
    __slots__ = ("outcome", "still_set_aside")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    STILL_SET_ASIDE_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    still_set_aside: int
    def __init__(self, outcome: _Optional[_Union[Outcome, _Mapping]] = ..., still_set_aside: _Optional[int] = ...) -> None: ...

class DismissRejectsRequest(_message.Message):
    __slots__ = ("decision", "ids", "all")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    ALL_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    ids: _containers.RepeatedScalarFieldContainer[str]
    all: bool
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., ids: _Optional[_Iterable[str]] = ..., all: _Optional[bool] = ...) -> None: ...

class DismissRejectsResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    def __init__(self, outcome: _Optional[_Union[Outcome, _Mapping]] = ...) -> None: ...

class RetireSourceRequest(_message.Message):
    __slots__ = ("decision", "site", "cluster")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    site: str
    cluster: str
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., site: _Optional[str] = ..., cluster: _Optional[str] = ...) -> None: ...

class RetireSourceResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    def __init__(self, outcome: _Optional[_Union[Outcome, _Mapping]] = ...) -> None: ...

class ListJournalRequest(_message.Message):
    __slots__ = ("page_size", "page_token", "number", "project")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    number: int
    project: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., number: _Optional[int] = ..., project: _Optional[str] = ...) -> None: ...

class ListJournalResponse(_message.Message):
    __slots__ = ("entries", "next_page_token")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[JournalEntry]
    next_page_token: str
    def __init__(self, entries: _Optional[_Iterable[_Union[JournalEntry, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class JournalEntry(_message.Message):
    __slots__ = ("number", "time", "who", "reason", "kind", "summary", "content_json", "changes")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    WHO_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    CONTENT_JSON_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    number: int
    time: int
    who: str
    reason: str
    kind: str
    summary: str
    content_json: str
    changes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, number: _Optional[int] = ..., time: _Optional[int] = ..., who: _Optional[str] = ..., reason: _Optional[str] = ..., kind: _Optional[str] = ..., summary: _Optional[str] = ..., content_json: _Optional[str] = ..., changes: _Optional[_Iterable[str]] = ...) -> None: ...

class VerifyRequest(_message.Message):
    __slots__ = ("repair", "page_token")
    REPAIR_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    repair: bool
    page_token: str
    def __init__(self, repair: _Optional[bool] = ..., page_token: _Optional[str] = ...) -> None: ...

class VerifyResponse(_message.Message):
    __slots__ = ("discrepancies", "runs_checked", "next_page_token")
    DISCREPANCIES_FIELD_NUMBER: _ClassVar[int]
    RUNS_CHECKED_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    discrepancies: _containers.RepeatedCompositeFieldContainer[Discrepancy]
    runs_checked: int
    next_page_token: str
    def __init__(self, discrepancies: _Optional[_Iterable[_Union[Discrepancy, _Mapping]]] = ..., runs_checked: _Optional[int] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Discrepancy(_message.Message):
    __slots__ = ("project", "date", "detail")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    DATE_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    project: str
    date: str
    detail: str
    def __init__(self, project: _Optional[str] = ..., date: _Optional[str] = ..., detail: _Optional[str] = ...) -> None: ...

class SweepRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SweepResponse(_message.Message):
    __slots__ = ("repaired",)
    REPAIRED_FIELD_NUMBER: _ClassVar[int]
    repaired: _containers.RepeatedCompositeFieldContainer[Discrepancy]
    def __init__(self, repaired: _Optional[_Iterable[_Union[Discrepancy, _Mapping]]] = ...) -> None: ...
