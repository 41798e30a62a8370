from gridtally_probe.wire import admin_pb2 as _admin_pb2
from gridtally_probe.wire import usage_pb2 as _usage_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ElasticJob(_message.Message):
    __slots__ = ("record", "restarts")
    RECORD_FIELD_NUMBER: _ClassVar[int]
    RESTARTS_FIELD_NUMBER: _ClassVar[int]
    record: _usage_pb2.UsageRecord
    restarts: int
    def __init__(self, record: _Optional[_Union[_usage_pb2.UsageRecord, _Mapping]] = ..., restarts: _Optional[int] = ...) -> None: ...

class SizeJobRequest(_message.Message):
    __slots__ = ("seconds", "power", "work_per_event", "margin", "cap", "grace_seconds", "project", "campaign", "job", "dry_run")
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    POWER_FIELD_NUMBER: _ClassVar[int]
    WORK_PER_EVENT_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    CAP_FIELD_NUMBER: _ClassVar[int]
    GRACE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    CAMPAIGN_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    seconds: int
    power: str
    work_per_event: str
    margin: str
    cap: int
    grace_seconds: int
    project: str
    campaign: str
    job: ElasticJob
    dry_run: bool
    def __init__(self, seconds: _Optional[int] = ..., power: _Optional[str] = ..., work_per_event: _Optional[str] = ..., margin: _Optional[str] = ..., cap: _Optional[int] = ..., grace_seconds: _Optional[int] = ..., project: _Optional[str] = ..., campaign: _Optional[str] = ..., job: _Optional[_Union[ElasticJob, _Mapping]] = ..., dry_run: _Optional[bool] = ...) -> None: ...

class SizeJobResponse(_message.Message):
    __slots__ = ("events", "bound", "bounds", "seconds", "power", "work_per_event", "margin", "power_basis", "work_basis", "project", "expected_seconds", "warnings")
    class BoundsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    BOUND_FIELD_NUMBER: _ClassVar[int]
    BOUNDS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    POWER_FIELD_NUMBER: _ClassVar[int]
    WORK_PER_EVENT_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    POWER_BASIS_FIELD_NUMBER: _ClassVar[int]
    WORK_BASIS_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_SECONDS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    events: int
    bound: str
    bounds: _containers.ScalarMap[str, int]
    seconds: int
    power: str
    work_per_event: str
    margin: str
    power_basis: str
    work_basis: str
    project: str
    expected_seconds: int
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, events: _Optional[int] = ..., bound: _Optional[str] = ..., bounds: _Optional[_Mapping[str, int]] = ..., seconds: _Optional[int] = ..., power: _Optional[str] = ..., work_per_event: _Optional[str] = ..., margin: _Optional[str] = ..., power_basis: _Optional[str] = ..., work_basis: _Optional[str] = ..., project: _Optional[str] = ..., expected_seconds: _Optional[int] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class SetCampaignRequest(_message.Message):
    __slots__ = ("decision", "name", "project", "target_events", "work_per_event", "cap", "closed")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    TARGET_EVENTS_FIELD_NUMBER: _ClassVar[int]
    WORK_PER_EVENT_FIELD_NUMBER: _ClassVar[int]
    CAP_FIELD_NUMBER: _ClassVar[int]
    CLOSED_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    name: str
    project: str
    target_events: int
    work_per_event: str
    cap: int
    closed: bool
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., name: _Optional[str] = ..., project: _Optional[str] = ..., target_events: _Optional[int] = ..., work_per_event: _Optional[str] = ..., cap: _Optional[int] = ..., closed: _Optional[bool] = ...) -> None: ...

class SetCampaignResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ...) -> None: ...

class ReportEventsRequest(_message.Message):
    __slots__ = ("campaign", "job", "events", "correct")
    CAMPAIGN_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    CORRECT_FIELD_NUMBER: _ClassVar[int]
    campaign: str
    job: ElasticJob
    events: int
    correct: bool
    def __init__(self, campaign: _Optional[str] = ..., job: _Optional[_Union[ElasticJob, _Mapping]] = ..., events: _Optional[int] = ..., correct: _Optional[bool] = ...) -> None: ...

class ReportEventsResponse(_message.Message):
    __slots__ = ("job_id", "events", "added_events", "produced_events", "target_events")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    ADDED_EVENTS_FIELD_NUMBER: _ClassVar[int]
    PRODUCED_EVENTS_FIELD_NUMBER: _ClassVar[int]
    TARGET_EVENTS_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    events: int
    added_events: int
    produced_events: int
    target_events: int
    def __init__(self, job_id: _Optional[str] = ..., events: _Optional[int] = ..., added_events: _Optional[int] = ..., produced_events: _Optional[int] = ..., target_events: _Optional[int] = ...) -> None: ...

class ListCampaignsRequest(_message.Message):
    __slots__ = ("name", "projects", "queued_jobs", "page_size", "page_token")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    QUEUED_JOBS_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    name: str
    projects: _containers.RepeatedScalarFieldContainer[str]
    queued_jobs: int
    page_size: int
    page_token: str
    def __init__(self, name: _Optional[str] = ..., projects: _Optional[_Iterable[str]] = ..., queued_jobs: _Optional[int] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListCampaignsResponse(_message.Message):
    __slots__ = ("campaigns", "next_page_token")
    CAMPAIGNS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    campaigns: _containers.RepeatedCompositeFieldContainer[CampaignStatus]
    next_page_token: str
    def __init__(self, campaigns: _Optional[_Iterable[_Union[CampaignStatus, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class CampaignStatus(_message.Message):
    __slots__ = ("name", "project", "state", "target_events", "produced_events", "remaining_events", "jobs_reported", "jobs_under_way", "events_under_way", "events_per_job", "jobs_to_submit", "work_per_event", "work_basis", "cap", "events_by_date")
    class EventsByDateEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TARGET_EVENTS_FIELD_NUMBER: _ClassVar[int]
    PRODUCED_EVENTS_FIELD_NUMBER: _ClassVar[int]
    REMAINING_EVENTS_FIELD_NUMBER: _ClassVar[int]
    JOBS_REPORTED_FIELD_NUMBER: _ClassVar[int]
    JOBS_UNDER_WAY_FIELD_NUMBER: _ClassVar[int]
    EVENTS_UNDER_WAY_FIELD_NUMBER: _ClassVar[int]
    EVENTS_PER_JOB_FIELD_NUMBER: _ClassVar[int]
    JOBS_TO_SUBMIT_FIELD_NUMBER: _ClassVar[int]
    WORK_PER_EVENT_FIELD_NUMBER: _ClassVar[int]
    WORK_BASIS_FIELD_NUMBER: _ClassVar[int]
    CAP_FIELD_NUMBER: _ClassVar[int]
    EVENTS_BY_DATE_FIELD_NUMBER: _ClassVar[int]
    name: str
    project: str
    state: str
    target_events: int
    produced_events: int
    remaining_events: int
    jobs_reported: int
    jobs_under_way: int
    events_under_way: int
    events_per_job: int
    jobs_to_submit: int
    work_per_event: str
    work_basis: str
    cap: int
    events_by_date: _containers.ScalarMap[str, int]
    def __init__(self, name: _Optional[str] = ..., project: _Optional[str] = ..., state: _Optional[str] = ..., target_events: _Optional[int] = ..., produced_events: _Optional[int] = ..., remaining_events: _Optional[int] = ..., jobs_reported: _Optional[int] = ..., jobs_under_way: _Optional[int] = ..., events_under_way: _Optional[int] = ..., events_per_job: _Optional[int] = ..., jobs_to_submit: _Optional[int] = ..., work_per_event: _Optional[str] = ..., work_basis: _Optional[str] = ..., cap: _Optional[int] = ..., events_by_date: _Optional[_Mapping[str, int]] = ...) -> None: ...
