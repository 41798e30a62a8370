from gridtally_probe.wire import query_pb2 as _query_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetPartsRequest(_message.Message):
    __slots__ = ("projects", "with_grants", "questions", "pseudonyms", "seconds", "hops", "heard", "failed")
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    WITH_GRANTS_FIELD_NUMBER: _ClassVar[int]
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    PSEUDONYMS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    HOPS_FIELD_NUMBER: _ClassVar[int]
    HEARD_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    projects: _containers.RepeatedScalarFieldContainer[str]
    with_grants: bool
    questions: _containers.RepeatedCompositeFieldContainer[PeerQuestion]
    pseudonyms: bool
    seconds: float
    hops: int
    heard: _containers.RepeatedScalarFieldContainer[str]
    failed: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, projects: _Optional[_Iterable[str]] = ..., with_grants: _Optional[bool] = ..., questions: _Optional[_Iterable[_Union[PeerQuestion, _Mapping]]] = ..., pseudonyms: _Optional[bool] = ..., seconds: _Optional[float] = ..., hops: _Optional[int] = ..., heard: _Optional[_Iterable[str]] = ..., failed: _Optional[_Iterable[str]] = ...) -> None: ...

class PeerQuestion(_message.Message):
    __slots__ = ("selection", "by", "spending")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    SPENDING_FIELD_NUMBER: _ClassVar[int]
    selection: _query_pb2.Selection
    by: _containers.RepeatedScalarFieldContainer[str]
    spending: bool
    def __init__(self, selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., by: _Optional[_Iterable[str]] = ..., spending: _Optional[bool] = ...) -> None: ...

class GetPartsResponse(_message.Message):
    __slots__ = ("installation", "parts", "absences")
    INSTALLATION_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    ABSENCES_FIELD_NUMBER: _ClassVar[int]
    installation: str
    parts: _containers.RepeatedCompositeFieldContainer[PeerPart]
    absences: _containers.RepeatedCompositeFieldContainer[PeerAbsence]
    def __init__(self, installation: _Optional[str] = ..., parts: _Optional[_Iterable[_Union[PeerPart, _Mapping]]] = ..., absences: _Optional[_Iterable[_Union[PeerAbsence, _Mapping]]] = ...) -> None: ...

class PeerPart(_message.Message):
    __slots__ = ("catalogue", "route", "copied_time", "answers", "user_names", "warnings", "updated_time")
    class UserNamesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CATALOGUE_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    COPIED_TIME_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    USER_NAMES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    UPDATED_TIME_FIELD_NUMBER: _ClassVar[int]
    catalogue: PeerCatalogue
    route: str
    copied_time: int
    answers: _containers.RepeatedCompositeFieldContainer[PeerAnswer]
    user_names: _containers.ScalarMap[str, str]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    updated_time: int
    def __init__(self, catalogue: _Optional[_Union[PeerCatalogue, _Mapping]] = ..., route: _Optional[str] = ..., copied_time: _Optional[int] = ..., answers: _Optional[_Iterable[_Union[PeerAnswer, _Mapping]]] = ..., user_names: _Optional[_Mapping[str, str]] = ..., warnings: _Optional[_Iterable[str]] = ..., updated_time: _Optional[int] = ...) -> None: ...

class PeerAbsence(_message.Message):
    __slots__ = ("route", "installation", "cause")
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    INSTALLATION_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    route: str
    installation: str
    cause: str
    def __init__(self, route: _Optional[str] = ..., installation: _Optional[str] = ..., cause: _Optional[str] = ...) -> None: ...

class PeerAnswer(_message.Message):
    __slots__ = ("totals", "spending")
    TOTALS_FIELD_NUMBER: _ClassVar[int]
    SPENDING_FIELD_NUMBER: _ClassVar[int]
    totals: _containers.RepeatedCompositeFieldContainer[_query_pb2.UsageRow]
    spending: _containers.RepeatedCompositeFieldContainer[PeerSpending]
    def __init__(self, totals: _Optional[_Iterable[_Union[_query_pb2.UsageRow, _Mapping]]] = ..., spending: _Optional[_Iterable[_Union[PeerSpending, _Mapping]]] = ...) -> None: ...

class PeerSpending(_message.Message):
    __slots__ = ("project", "site", "category", "days", "charged_millis", "refunded_millis", "held_millis")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    DAYS_FIELD_NUMBER: _ClassVar[int]
    CHARGED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    HELD_MILLIS_FIELD_NUMBER: _ClassVar[int]
    project: str
    site: str
    category: str
    days: _containers.RepeatedScalarFieldContainer[int]
    charged_millis: _containers.RepeatedScalarFieldContainer[int]
    refunded_millis: _containers.RepeatedScalarFieldContainer[int]
    held_millis: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, project: _Optional[str] = ..., site: _Optional[str] = ..., category: _Optional[str] = ..., days: _Optional[_Iterable[int]] = ..., charged_millis: _Optional[_Iterable[int]] = ..., refunded_millis: _Optional[_Iterable[int]] = ..., held_millis: _Optional[_Iterable[int]] = ...) -> None: ...

class PeerCatalogue(_message.Message):
    __slots__ = ("installation", "all_projects", "covered", "pseudonyms", "sites", "categories", "projects", "grants")
    INSTALLATION_FIELD_NUMBER: _ClassVar[int]
    ALL_PROJECTS_FIELD_NUMBER: _ClassVar[int]
    COVERED_FIELD_NUMBER: _ClassVar[int]
    PSEUDONYMS_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    GRANTS_FIELD_NUMBER: _ClassVar[int]
    installation: str
    all_projects: bool
    covered: _containers.RepeatedScalarFieldContainer[str]
    pseudonyms: bool
    sites: _containers.RepeatedCompositeFieldContainer[PeerSite]
    categories: _containers.RepeatedCompositeFieldContainer[PeerCategory]
    projects: _containers.RepeatedCompositeFieldContainer[PeerProject]
    grants: _containers.RepeatedCompositeFieldContainer[PeerGrant]
    def __init__(self, installation: _Optional[str] = ..., all_projects: _Optional[bool] = ..., covered: _Optional[_Iterable[str]] = ..., pseudonyms: _Optional[bool] = ..., sites: _Optional[_Iterable[_Union[PeerSite, _Mapping]]] = ..., categories: _Optional[_Iterable[_Union[PeerCategory, _Mapping]]] = ..., projects: _Optional[_Iterable[_Union[PeerProject, _Mapping]]] = ..., grants: _Optional[_Iterable[_Union[PeerGrant, _Mapping]]] = ...) -> None: ...

class PeerSite(_message.Message):
    __slots__ = ("name", "title", "categories", "has_site_file")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    HAS_SITE_FILE_FIELD_NUMBER: _ClassVar[int]
    name: str
    title: str
    categories: _containers.RepeatedCompositeFieldContainer[PeerCategory]
    has_site_file: bool
    def __init__(self, name: _Optional[str] = ..., title: _Optional[str] = ..., categories: _Optional[_Iterable[_Union[PeerCategory, _Mapping]]] = ..., has_site_file: _Optional[bool] = ...) -> None: ...

class PeerCategory(_message.Message):
    __slots__ = ("name", "unit", "normalised", "dated_factors")
    class NormalisedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    NORMALISED_FIELD_NUMBER: _ClassVar[int]
    DATED_FACTORS_FIELD_NUMBER: _ClassVar[int]
    name: str
    unit: str
    normalised: _containers.ScalarMap[str, str]
    dated_factors: _containers.RepeatedCompositeFieldContainer[PeerFactor]
    def __init__(self, name: _Optional[str] = ..., unit: _Optional[str] = ..., normalised: _Optional[_Mapping[str, str]] = ..., dated_factors: _Optional[_Iterable[_Union[PeerFactor, _Mapping]]] = ...) -> None: ...

class PeerFactor(_message.Message):
    __slots__ = ("unit", "factor", "first_day", "last_day")
    UNIT_FIELD_NUMBER: _ClassVar[int]
    FACTOR_FIELD_NUMBER: _ClassVar[int]
    FIRST_DAY_FIELD_NUMBER: _ClassVar[int]
    LAST_DAY_FIELD_NUMBER: _ClassVar[int]
    unit: str
    factor: str
    first_day: int
    last_day: int
    def __init__(self, unit: _Optional[str] = ..., factor: _Optional[str] = ..., first_day: _Optional[int] = ..., last_day: _Optional[int] = ...) -> None: ...

class PeerProject(_message.Message):
    __slots__ = ("name", "number", "sites", "unknown")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    name: str
    number: str
    sites: _containers.RepeatedScalarFieldContainer[str]
    unknown: bool
    def __init__(self, name: _Optional[str] = ..., number: _Optional[str] = ..., sites: _Optional[_Iterable[str]] = ..., unknown: _Optional[bool] = ...) -> None: ...

class PeerGrant(_message.Message):
    __slots__ = ("id", "project", "category", "first_day", "last_day", "priority", "sites", "ceiling_percent", "face_millis", "transfers", "recorded_time", "age", "carry_over")
    ID_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    FIRST_DAY_FIELD_NUMBER: _ClassVar[int]
    LAST_DAY_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    CEILING_PERCENT_FIELD_NUMBER: _ClassVar[int]
    FACE_MILLIS_FIELD_NUMBER: _ClassVar[int]
    TRANSFERS_FIELD_NUMBER: _ClassVar[int]
    RECORDED_TIME_FIELD_NUMBER: _ClassVar[int]
    AGE_FIELD_NUMBER: _ClassVar[int]
    CARRY_OVER_FIELD_NUMBER: _ClassVar[int]
    id: str
    project: str
    category: str
    first_day: int
    last_day: int
    priority: int
    sites: _containers.RepeatedScalarFieldContainer[str]
    ceiling_percent: str
    face_millis: int
    transfers: _containers.RepeatedCompositeFieldContainer[PeerTransfer]
    recorded_time: int
    age: int
    carry_over: PeerCarryOver
    def __init__(self, id: _Optional[str] = ..., project: _Optional[str] = ..., category: _Optional[str] = ..., first_day: _Optional[int] = ..., last_day: _Optional[int] = ..., priority: _Optional[int] = ..., sites: _Optional[_Iterable[str]] = ..., ceiling_percent: _Optional[str] = ..., face_millis: _Optional[int] = ..., transfers: _Optional[_Iterable[_Union[PeerTransfer, _Mapping]]] = ..., recorded_time: _Optional[int] = ..., age: _Optional[int] = ..., carry_over: _Optional[_Union[PeerCarryOver, _Mapping]] = ...) -> None: ...

class PeerCarryOver(_message.Message):
    __slots__ = ("sources", "percent", "cap_millis", "with_debt", "settled_millis")
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    PERCENT_FIELD_NUMBER: _ClassVar[int]
    CAP_MILLIS_FIELD_NUMBER: _ClassVar[int]
    WITH_DEBT_FIELD_NUMBER: _ClassVar[int]
    SETTLED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    sources: _containers.RepeatedScalarFieldContainer[str]
    percent: str
    cap_millis: int
    with_debt: bool
    settled_millis: int
    def __init__(self, sources: _Optional[_Iterable[str]] = ..., percent: _Optional[str] = ..., cap_millis: _Optional[int] = ..., with_debt: _Optional[bool] = ..., settled_millis: _Optional[int] = ...) -> None: ...

class PeerTransfer(_message.Message):
    __slots__ = ("id", "day", "millis")
    ID_FIELD_NUMBER: _ClassVar[int]
    DAY_FIELD_NUMBER: _ClassVar[int]
    MILLIS_FIELD_NUMBER: _ClassVar[int]
    id: str
    day: int
    millis: int
    def __init__(self, id: _Optional[str] = ..., day: _Optional[int] = ..., millis: _Optional[int] = ...) -> None: ...

class FollowChangesRequest(_message.Message):
    __slots__ = ("projects", "jobs", "pseudonyms", "cursor", "held")
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    PSEUDONYMS_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    projects: _containers.RepeatedScalarFieldContainer[str]
    jobs: bool
    pseudonyms: bool
    cursor: bytes
    held: _containers.RepeatedCompositeFieldContainer[DayDigest]
    def __init__(self, projects: _Optional[_Iterable[str]] = ..., jobs: _Optional[bool] = ..., pseudonyms: _Optional[bool] = ..., cursor: _Optional[bytes] = ..., held: _Optional[_Iterable[_Union[DayDigest, _Mapping]]] = ...) -> None: ...

class DayDigest(_message.Message):
    __slots__ = ("day", "totals", "jobs")
    DAY_FIELD_NUMBER: _ClassVar[int]
    TOTALS_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    day: int
    totals: bytes
    jobs: bytes
    def __init__(self, day: _Optional[int] = ..., totals: _Optional[bytes] = ..., jobs: _Optional[bytes] = ...) -> None: ...

class FollowChangesResponse(_message.Message):
    __slots__ = ("start", "piece", "end")
    START_FIELD_NUMBER: _ClassVar[int]
    PIECE_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    start: RoundStart
    piece: DayPiece
    end: RoundEnd
    def __init__(self, start: _Optional[_Union[RoundStart, _Mapping]] = ..., piece: _Optional[_Union[DayPiece, _Mapping]] = ..., end: _Optional[_Union[RoundEnd, _Mapping]] = ...) -> None: ...

class RoundStart(_message.Message):
    __slots__ = ("format_version", "catalogue")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    CATALOGUE_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    catalogue: PeerCatalogue
    def __init__(self, format_version: _Optional[int] = ..., catalogue: _Optional[_Union[PeerCatalogue, _Mapping]] = ...) -> None: ...

class DayPiece(_message.Message):
    __slots__ = ("day", "lines", "jobs", "digest")
    DAY_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    day: int
    lines: _containers.RepeatedCompositeFieldContainer[DayLine]
    jobs: _containers.RepeatedCompositeFieldContainer[PeerJob]
    digest: DayDigest
    def __init__(self, day: _Optional[int] = ..., lines: _Optional[_Iterable[_Union[DayLine, _Mapping]]] = ..., jobs: _Optional[_Iterable[_Union[PeerJob, _Mapping]]] = ..., digest: _Optional[_Union[DayDigest, _Mapping]] = ...) -> None: ...

class RoundEnd(_message.Message):
    __slots__ = ("cursor", "days_compared", "after_erasure")
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    DAYS_COMPARED_FIELD_NUMBER: _ClassVar[int]
    AFTER_ERASURE_FIELD_NUMBER: _ClassVar[int]
    cursor: bytes
    days_compared: int
    after_erasure: bool
    def __init__(self, cursor: _Optional[bytes] = ..., days_compared: _Optional[int] = ..., after_erasure: _Optional[bool] = ...) -> None: ...

class DayLine(_message.Message):
    __slots__ = ("project", "site", "cluster", "user", "category", "partition", "kind", "owner", "secondary", "runs", "cpu_seconds", "gpu_seconds", "charged_millis", "refunded_millis", "dimensions", "measures")
    class DimensionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class MeasuresEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    SECONDARY_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    GPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CHARGED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    MEASURES_FIELD_NUMBER: _ClassVar[int]
    project: str
    site: str
    cluster: str
    user: str
    category: str
    partition: str
    kind: str
    owner: str
    secondary: bool
    runs: int
    cpu_seconds: int
    gpu_seconds: int
    charged_millis: int
    refunded_millis: int
    dimensions: _containers.ScalarMap[str, str]
    measures: _containers.ScalarMap[str, int]
    def __init__(self, project: _Optional[str] = ..., site: _Optional[str] = ..., cluster: _Optional[str] = ..., user: _Optional[str] = ..., category: _Optional[str] = ..., partition: _Optional[str] = ..., kind: _Optional[str] = ..., owner: _Optional[str] = ..., secondary: _Optional[bool] = ..., runs: _Optional[int] = ..., cpu_seconds: _Optional[int] = ..., gpu_seconds: _Optional[int] = ..., charged_millis: _Optional[int] = ..., refunded_millis: _Optional[int] = ..., dimensions: _Optional[_Mapping[str, str]] = ..., measures: _Optional[_Mapping[str, int]] = ...) -> None: ...

class PeerJob(_message.Message):
    __slots__ = ("key", "job_id", "site", "cluster", "project", "user", "partition", "state", "finished", "submit_time", "start_time", "end_time", "wall_seconds", "cpu_seconds", "gpu_seconds", "charged_millis", "refunded_millis")
    class ChargedMillisEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class RefundedMillisEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    KEY_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    SUBMIT_TIME_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    WALL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    GPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CHARGED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    key: str
    job_id: str
    site: str
    cluster: str
    project: str
    user: str
    partition: str
    state: str
    finished: bool
    submit_time: int
    start_time: int
    end_time: int
    wall_seconds: int
    cpu_seconds: int
    gpu_seconds: int
    charged_millis: _containers.ScalarMap[str, int]
    refunded_millis: _containers.ScalarMap[str, int]
    def __init__(self, key: _Optional[str] = ..., job_id: _Optional[str] = ..., site: _Optional[str] = ..., cluster: _Optional[str] = ..., project: _Optional[str] = ..., user: _Optional[str] = ..., partition: _Optional[str] = ..., state: _Optional[str] = ..., finished: _Optional[bool] = ..., submit_time: _Optional[int] = ..., start_time: _Optional[int] = ..., end_time: _Optional[int] = ..., wall_seconds: _Optional[int] = ..., cpu_seconds: _Optional[int] = ..., gpu_seconds: _Optional[int] = ..., charged_millis: _Optional[_Mapping[str, int]] = ..., refunded_millis: _Optional[_Mapping[str, int]] = ...) -> None: ...

class ListPeersRequest(_message.Message):
    __slots__ = ("id_only",)
    ID_ONLY_FIELD_NUMBER: _ClassVar[int]
    id_only: bool
    def __init__(self, id_only: _Optional[bool] = ...) -> None: ...

class ListPeersResponse(_message.Message):
    __slots__ = ("installation", "peers")
    INSTALLATION_FIELD_NUMBER: _ClassVar[int]
    PEERS_FIELD_NUMBER: _ClassVar[int]
    installation: str
    peers: _containers.RepeatedCompositeFieldContainer[PeerInfo]
    def __init__(self, installation: _Optional[str] = ..., peers: _Optional[_Iterable[_Union[PeerInfo, _Mapping]]] = ...) -> None: ...

class PeerInfo(_message.Message):
    __slots__ = ("name", "address", "state", "fault", "installation", "catalogue", "queried", "follow", "copied_time", "sync_fault")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    INSTALLATION_FIELD_NUMBER: _ClassVar[int]
    CATALOGUE_FIELD_NUMBER: _ClassVar[int]
    QUERIED_FIELD_NUMBER: _ClassVar[int]
    FOLLOW_FIELD_NUMBER: _ClassVar[int]
    COPIED_TIME_FIELD_NUMBER: _ClassVar[int]
    SYNC_FAULT_FIELD_NUMBER: _ClassVar[int]
    name: str
    address: str
    state: str
    fault: str
    installation: str
    catalogue: PeerCatalogue
    queried: bool
    follow: str
    copied_time: int
    sync_fault: str
    def __init__(self, name: _Optional[str] = ..., address: _Optional[str] = ..., state: _Optional[str] = ..., fault: _Optional[str] = ..., installation: _Optional[str] = ..., catalogue: _Optional[_Union[PeerCatalogue, _Mapping]] = ..., queried: _Optional[bool] = ..., follow: _Optional[str] = ..., copied_time: _Optional[int] = ..., sync_fault: _Optional[str] = ...) -> None: ...

class SyncPeerRequest(_message.Message):
    __slots__ = ("name", "full")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FULL_FIELD_NUMBER: _ClassVar[int]
    name: str
    full: bool
    def __init__(self, name: _Optional[str] = ..., full: _Optional[bool] = ...) -> None: ...

class SyncPeerResponse(_message.Message):
    __slots__ = ("days_compared", "days_received", "lines", "jobs")
    DAYS_COMPARED_FIELD_NUMBER: _ClassVar[int]
    DAYS_RECEIVED_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    days_compared: int
    days_received: int
    lines: int
    jobs: int
    def __init__(self, days_compared: _Optional[int] = ..., days_received: _Optional[int] = ..., lines: _Optional[int] = ..., jobs: _Optional[int] = ...) -> None: ...

class ForgetPeerRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ForgetPeerResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListPeerJobsRequest(_message.Message):
    __slots__ = ("name", "selection", "page_token")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    name: str
    selection: _query_pb2.Selection
    page_token: str
    def __init__(self, name: _Optional[str] = ..., selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListPeerJobsResponse(_message.Message):
    __slots__ = ("jobs", "next_page_token")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[PeerJob]
    next_page_token: str
    def __init__(self, jobs: _Optional[_Iterable[_Union[PeerJob, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class StoredPeer(_message.Message):
    __slots__ = ("format_version", "installation", "sync_fault")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    INSTALLATION_FIELD_NUMBER: _ClassVar[int]
    SYNC_FAULT_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    installation: str
    sync_fault: str
    def __init__(self, format_version: _Optional[int] = ..., installation: _Optional[str] = ..., sync_fault: _Optional[str] = ...) -> None: ...

class StoredCopy(_message.Message):
    __slots__ = ("format_version", "catalogue", "cursor", "copied_time")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    CATALOGUE_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    COPIED_TIME_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    catalogue: PeerCatalogue
    cursor: bytes
    copied_time: int
    def __init__(self, format_version: _Optional[int] = ..., catalogue: _Optional[_Union[PeerCatalogue, _Mapping]] = ..., cursor: _Optional[bytes] = ..., copied_time: _Optional[int] = ...) -> None: ...

class StoredDay(_message.Message):
    __slots__ = ("format_version", "digest", "line_docs", "job_docs")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    LINE_DOCS_FIELD_NUMBER: _ClassVar[int]
    JOB_DOCS_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    digest: DayDigest
    line_docs: _containers.RepeatedScalarFieldContainer[str]
    job_docs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, format_version: _Optional[int] = ..., digest: _Optional[_Union[DayDigest, _Mapping]] = ..., line_docs: _Optional[_Iterable[str]] = ..., job_docs: _Optional[_Iterable[str]] = ...) -> None: ...

class StoredPiece(_message.Message):
    __slots__ = ("format_version", "piece")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    PIECE_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    piece: DayPiece
    def __init__(self, format_version: _Optional[int] = ..., piece: _Optional[_Union[DayPiece, _Mapping]] = ...) -> None: ...

class StoredPeerUse(_message.Message):
    __slots__ = ("format_version", "installation", "catalogues", "spending", "owners")
    class OwnersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    INSTALLATION_FIELD_NUMBER: _ClassVar[int]
    CATALOGUES_FIELD_NUMBER: _ClassVar[int]
    SPENDING_FIELD_NUMBER: _ClassVar[int]
    OWNERS_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    installation: str
    catalogues: _containers.RepeatedCompositeFieldContainer[PeerCatalogue]
    spending: _containers.RepeatedCompositeFieldContainer[PeerSpending]
    owners: _containers.ScalarMap[str, str]
    def __init__(self, format_version: _Optional[int] = ..., installation: _Optional[str] = ..., catalogues: _Optional[_Iterable[_Union[PeerCatalogue, _Mapping]]] = ..., spending: _Optional[_Iterable[_Union[PeerSpending, _Mapping]]] = ..., owners: _Optional[_Mapping[str, str]] = ...) -> None: ...
