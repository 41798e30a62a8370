from gridtally_probe.wire import admin_pb2 as _admin_pb2
from gridtally_probe.wire import query_pb2 as _query_pb2
from gridtally_probe.wire import usage_pb2 as _usage_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CreateSignInLinkRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CreateSignInLinkResponse(_message.Message):
    __slots__ = ("url", "expires_time")
    URL_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_TIME_FIELD_NUMBER: _ClassVar[int]
    url: str
    expires_time: int
    def __init__(self, url: _Optional[str] = ..., expires_time: _Optional[int] = ...) -> None: ...

class Pass(_message.Message):
    __slots__ = ("format_version", "state", "expires_time", "name", "role", "login", "tokens", "admin_token", "issuer", "groups")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_TIME_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    ADMIN_TOKEN_FIELD_NUMBER: _ClassVar[int]
    ISSUER_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    state: str
    expires_time: int
    name: str
    role: str
    login: str
    tokens: _containers.RepeatedScalarFieldContainer[str]
    admin_token: str
    issuer: str
    groups: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, format_version: _Optional[int] = ..., state: _Optional[str] = ..., expires_time: _Optional[int] = ..., name: _Optional[str] = ..., role: _Optional[str] = ..., login: _Optional[str] = ..., tokens: _Optional[_Iterable[str]] = ..., admin_token: _Optional[str] = ..., issuer: _Optional[str] = ..., groups: _Optional[_Iterable[str]] = ...) -> None: ...

class PortalAddress(_message.Message):
    __slots__ = ("format_version", "url", "process_id", "process_start_time")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    PROCESS_ID_FIELD_NUMBER: _ClassVar[int]
    PROCESS_START_TIME_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    url: str
    process_id: int
    process_start_time: float
    def __init__(self, format_version: _Optional[int] = ..., url: _Optional[str] = ..., process_id: _Optional[int] = ..., process_start_time: _Optional[float] = ...) -> None: ...

class GetDailyChargesRequest(_message.Message):
    __slots__ = ("selection", "by", "days", "top")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    DAYS_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    selection: _query_pb2.Selection
    by: str
    days: int
    top: int
    def __init__(self, selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., by: _Optional[str] = ..., days: _Optional[int] = ..., top: _Optional[int] = ...) -> None: ...

class GetDailyChargesResponse(_message.Message):
    __slots__ = ("from_date", "to_date", "series")
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    TO_DATE_FIELD_NUMBER: _ClassVar[int]
    SERIES_FIELD_NUMBER: _ClassVar[int]
    from_date: str
    to_date: str
    series: _containers.RepeatedCompositeFieldContainer[DailyCharges]
    def __init__(self, from_date: _Optional[str] = ..., to_date: _Optional[str] = ..., series: _Optional[_Iterable[_Union[DailyCharges, _Mapping]]] = ...) -> None: ...

class DailyCharges(_message.Message):
    __slots__ = ("category", "unit", "name", "charged_millis", "others")
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CHARGED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    OTHERS_FIELD_NUMBER: _ClassVar[int]
    category: str
    unit: str
    name: str
    charged_millis: _containers.RepeatedScalarFieldContainer[int]
    others: int
    def __init__(self, category: _Optional[str] = ..., unit: _Optional[str] = ..., name: _Optional[str] = ..., charged_millis: _Optional[_Iterable[int]] = ..., others: _Optional[int] = ...) -> None: ...

class ListNearestBalancesRequest(_message.Message):
    __slots__ = ("projects", "categories")
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    projects: _containers.RepeatedScalarFieldContainer[str]
    categories: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, projects: _Optional[_Iterable[str]] = ..., categories: _Optional[_Iterable[str]] = ...) -> None: ...

class ListNearestBalancesResponse(_message.Message):
    __slots__ = ("nearest",)
    NEAREST_FIELD_NUMBER: _ClassVar[int]
    nearest: _query_pb2.GetBalancesResponse
    def __init__(self, nearest: _Optional[_Union[_query_pb2.GetBalancesResponse, _Mapping]] = ...) -> None: ...

class ListCategoriesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListCategoriesResponse(_message.Message):
    __slots__ = ("categories", "units")
    class UnitsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    UNITS_FIELD_NUMBER: _ClassVar[int]
    categories: _containers.RepeatedScalarFieldContainer[str]
    units: _containers.ScalarMap[str, str]
    def __init__(self, categories: _Optional[_Iterable[str]] = ..., units: _Optional[_Mapping[str, str]] = ...) -> None: ...

class GetProjectHistoryRequest(_message.Message):
    __slots__ = ("project", "at")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    project: str
    at: str
    def __init__(self, project: _Optional[str] = ..., at: _Optional[str] = ...) -> None: ...

class GetProjectHistoryResponse(_message.Message):
    __slots__ = ("at", "burn_downs", "refunds", "members", "number", "journal")
    AT_FIELD_NUMBER: _ClassVar[int]
    BURN_DOWNS_FIELD_NUMBER: _ClassVar[int]
    REFUNDS_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    JOURNAL_FIELD_NUMBER: _ClassVar[int]
    at: str
    burn_downs: _containers.RepeatedCompositeFieldContainer[BurnDown]
    refunds: _containers.RepeatedCompositeFieldContainer[_admin_pb2.JournalEntry]
    members: _containers.RepeatedCompositeFieldContainer[ProjectMember]
    number: str
    journal: _containers.RepeatedCompositeFieldContainer[_admin_pb2.JournalEntry]
    def __init__(self, at: _Optional[str] = ..., burn_downs: _Optional[_Iterable[_Union[BurnDown, _Mapping]]] = ..., refunds: _Optional[_Iterable[_Union[_admin_pb2.JournalEntry, _Mapping]]] = ..., members: _Optional[_Iterable[_Union[ProjectMember, _Mapping]]] = ..., number: _Optional[str] = ..., journal: _Optional[_Iterable[_Union[_admin_pb2.JournalEntry, _Mapping]]] = ...) -> None: ...

class BurnDown(_message.Message):
    __slots__ = ("grant_id", "drawn_millis", "burn_millis", "exhaustion_date", "category", "from_date", "remaining_millis", "past_days")
    GRANT_ID_FIELD_NUMBER: _ClassVar[int]
    DRAWN_MILLIS_FIELD_NUMBER: _ClassVar[int]
    BURN_MILLIS_FIELD_NUMBER: _ClassVar[int]
    EXHAUSTION_DATE_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    REMAINING_MILLIS_FIELD_NUMBER: _ClassVar[int]
    PAST_DAYS_FIELD_NUMBER: _ClassVar[int]
    grant_id: str
    drawn_millis: _containers.RepeatedScalarFieldContainer[int]
    burn_millis: int
    exhaustion_date: str
    category: str
    from_date: str
    remaining_millis: _containers.RepeatedScalarFieldContainer[int]
    past_days: int
    def __init__(self, grant_id: _Optional[str] = ..., drawn_millis: _Optional[_Iterable[int]] = ..., burn_millis: _Optional[int] = ..., exhaustion_date: _Optional[str] = ..., category: _Optional[str] = ..., from_date: _Optional[str] = ..., remaining_millis: _Optional[_Iterable[int]] = ..., past_days: _Optional[int] = ...) -> None: ...

class ProjectMember(_message.Message):
    __slots__ = ("login", "name", "is_leader")
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    IS_LEADER_FIELD_NUMBER: _ClassVar[int]
    login: str
    name: str
    is_leader: bool
    def __init__(self, login: _Optional[str] = ..., name: _Optional[str] = ..., is_leader: _Optional[bool] = ...) -> None: ...

class GetClusterLoadRequest(_message.Message):
    __slots__ = ("selection",)
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    selection: _query_pb2.Selection
    def __init__(self, selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ...) -> None: ...

class GetClusterLoadResponse(_message.Message):
    __slots__ = ("latest", "samples")
    LATEST_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    latest: _containers.RepeatedCompositeFieldContainer[_usage_pb2.Snapshot]
    samples: _containers.RepeatedCompositeFieldContainer[LoadSample]
    def __init__(self, latest: _Optional[_Iterable[_Union[_usage_pb2.Snapshot, _Mapping]]] = ..., samples: _Optional[_Iterable[_Union[LoadSample, _Mapping]]] = ...) -> None: ...

class LoadSample(_message.Message):
    __slots__ = ("time", "clusters", "cpus", "available_cpus", "allocated_cpus", "gpus", "allocated_gpus", "queued_jobs", "running_jobs")
    TIME_FIELD_NUMBER: _ClassVar[int]
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    CPUS_FIELD_NUMBER: _ClassVar[int]
    AVAILABLE_CPUS_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_CPUS_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_GPUS_FIELD_NUMBER: _ClassVar[int]
    QUEUED_JOBS_FIELD_NUMBER: _ClassVar[int]
    RUNNING_JOBS_FIELD_NUMBER: _ClassVar[int]
    time: int
    clusters: int
    cpus: int
    available_cpus: int
    allocated_cpus: int
    gpus: int
    allocated_gpus: int
    queued_jobs: int
    running_jobs: int
    def __init__(self, time: _Optional[int] = ..., clusters: _Optional[int] = ..., cpus: _Optional[int] = ..., available_cpus: _Optional[int] = ..., allocated_cpus: _Optional[int] = ..., gpus: _Optional[int] = ..., allocated_gpus: _Optional[int] = ..., queued_jobs: _Optional[int] = ..., running_jobs: _Optional[int] = ...) -> None: ...

class GetJobProfilesRequest(_message.Message):
    __slots__ = ("selection",)
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    selection: _query_pb2.Selection
    def __init__(self, selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ...) -> None: ...

class GetJobProfilesResponse(_message.Message):
    __slots__ = ("profiles", "size_bounds", "wait_bounds")
    PROFILES_FIELD_NUMBER: _ClassVar[int]
    SIZE_BOUNDS_FIELD_NUMBER: _ClassVar[int]
    WAIT_BOUNDS_FIELD_NUMBER: _ClassVar[int]
    profiles: _containers.RepeatedCompositeFieldContainer[JobProfile]
    size_bounds: _containers.RepeatedScalarFieldContainer[int]
    wait_bounds: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, profiles: _Optional[_Iterable[_Union[JobProfile, _Mapping]]] = ..., size_bounds: _Optional[_Iterable[int]] = ..., wait_bounds: _Optional[_Iterable[int]] = ...) -> None: ...

class JobProfile(_message.Message):
    __slots__ = ("outcome", "size_class", "wait_class", "runs", "wait_seconds", "measured_cpu_seconds", "used_cpu_seconds")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    SIZE_CLASS_FIELD_NUMBER: _ClassVar[int]
    WAIT_CLASS_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MEASURED_CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    USED_CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    outcome: str
    size_class: int
    wait_class: int
    runs: int
    wait_seconds: int
    measured_cpu_seconds: int
    used_cpu_seconds: int
    def __init__(self, outcome: _Optional[str] = ..., size_class: _Optional[int] = ..., wait_class: _Optional[int] = ..., runs: _Optional[int] = ..., wait_seconds: _Optional[int] = ..., measured_cpu_seconds: _Optional[int] = ..., used_cpu_seconds: _Optional[int] = ...) -> None: ...

class GetPipelineRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetPipelineResponse(_message.Message):
    __slots__ = ("backlog_batches", "rerating", "journal_number")
    BACKLOG_BATCHES_FIELD_NUMBER: _ClassVar[int]
    RERATING_FIELD_NUMBER: _ClassVar[int]
    JOURNAL_NUMBER_FIELD_NUMBER: _ClassVar[int]
    backlog_batches: int
    rerating: bool
    journal_number: int
    def __init__(self, backlog_batches: _Optional[int] = ..., rerating: _Optional[bool] = ..., journal_number: _Optional[int] = ...) -> None: ...
