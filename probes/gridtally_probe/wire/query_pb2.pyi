from gridtally_probe.wire import alerts_pb2 as _alerts_pb2
from gridtally_probe.wire import charges_pb2 as _charges_pb2
from gridtally_probe.wire import usage_pb2 as _usage_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Selection(_message.Message):
    __slots__ = ("sites", "clusters", "projects", "users", "categories", "from_date", "to_date")
    SITES_FIELD_NUMBER: _ClassVar[int]
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    USERS_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    TO_DATE_FIELD_NUMBER: _ClassVar[int]
    sites: _containers.RepeatedScalarFieldContainer[str]
    clusters: _containers.RepeatedScalarFieldContainer[str]
    projects: _containers.RepeatedScalarFieldContainer[str]
    users: _containers.RepeatedScalarFieldContainer[str]
    categories: _containers.RepeatedScalarFieldContainer[str]
    from_date: str
    to_date: str
    def __init__(self, sites: _Optional[_Iterable[str]] = ..., clusters: _Optional[_Iterable[str]] = ..., projects: _Optional[_Iterable[str]] = ..., users: _Optional[_Iterable[str]] = ..., categories: _Optional[_Iterable[str]] = ..., from_date: _Optional[str] = ..., to_date: _Optional[str] = ...) -> None: ...

class ListSitesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListSitesResponse(_message.Message):
    __slots__ = ("sites",)
    SITES_FIELD_NUMBER: _ClassVar[int]
    sites: _containers.RepeatedCompositeFieldContainer[SiteInfo]
    def __init__(self, sites: _Optional[_Iterable[_Union[SiteInfo, _Mapping]]] = ...) -> None: ...

class SiteInfo(_message.Message):
    __slots__ = ("name", "title", "timezone", "attributes", "has_site_file")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    TIMEZONE_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    HAS_SITE_FILE_FIELD_NUMBER: _ClassVar[int]
    name: str
    title: str
    timezone: str
    attributes: _containers.RepeatedScalarFieldContainer[str]
    has_site_file: bool
    def __init__(self, name: _Optional[str] = ..., title: _Optional[str] = ..., timezone: _Optional[str] = ..., attributes: _Optional[_Iterable[str]] = ..., has_site_file: _Optional[bool] = ...) -> None: ...

class GetUsageRequest(_message.Message):
    __slots__ = ("selection", "by", "page_size", "page_token", "federated", "normalised", "filters", "measures", "sort", "top", "compare")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    FEDERATED_FIELD_NUMBER: _ClassVar[int]
    NORMALISED_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    MEASURES_FIELD_NUMBER: _ClassVar[int]
    SORT_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    COMPARE_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    by: _containers.RepeatedScalarFieldContainer[str]
    page_size: int
    page_token: str
    federated: bool
    normalised: bool
    filters: _containers.RepeatedCompositeFieldContainer[Filter]
    measures: _containers.RepeatedScalarFieldContainer[str]
    sort: str
    top: int
    compare: bool
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., by: _Optional[_Iterable[str]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., federated: _Optional[bool] = ..., normalised: _Optional[bool] = ..., filters: _Optional[_Iterable[_Union[Filter, _Mapping]]] = ..., measures: _Optional[_Iterable[str]] = ..., sort: _Optional[str] = ..., top: _Optional[int] = ..., compare: _Optional[bool] = ...) -> None: ...

class Filter(_message.Message):
    __slots__ = ("dimension", "values")
    DIMENSION_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    dimension: str
    values: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, dimension: _Optional[str] = ..., values: _Optional[_Iterable[str]] = ...) -> None: ...

class GetUsageResponse(_message.Message):
    __slots__ = ("rows", "next_page_token", "warnings", "coverage", "normalised_units", "figures", "previous_from_date", "previous_to_date")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    NORMALISED_UNITS_FIELD_NUMBER: _ClassVar[int]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_TO_DATE_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedCompositeFieldContainer[UsageRow]
    next_page_token: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    coverage: Coverage
    normalised_units: _containers.RepeatedScalarFieldContainer[str]
    figures: _containers.RepeatedScalarFieldContainer[str]
    previous_from_date: str
    previous_to_date: str
    def __init__(self, rows: _Optional[_Iterable[_Union[UsageRow, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ..., coverage: _Optional[_Union[Coverage, _Mapping]] = ..., normalised_units: _Optional[_Iterable[str]] = ..., figures: _Optional[_Iterable[str]] = ..., previous_from_date: _Optional[str] = ..., previous_to_date: _Optional[str] = ...) -> None: ...

class Coverage(_message.Message):
    __slots__ = ("missing", "origins")
    class OriginsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: SiteOrigin
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[SiteOrigin, _Mapping]] = ...) -> None: ...
    MISSING_FIELD_NUMBER: _ClassVar[int]
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    missing: _containers.RepeatedScalarFieldContainer[str]
    origins: _containers.MessageMap[str, SiteOrigin]
    def __init__(self, missing: _Optional[_Iterable[str]] = ..., origins: _Optional[_Mapping[str, SiteOrigin]] = ...) -> None: ...

class SiteOrigin(_message.Message):
    __slots__ = ("peer", "copied_time")
    PEER_FIELD_NUMBER: _ClassVar[int]
    COPIED_TIME_FIELD_NUMBER: _ClassVar[int]
    peer: str
    copied_time: int
    def __init__(self, peer: _Optional[str] = ..., copied_time: _Optional[int] = ...) -> None: ...

class UsageRow(_message.Message):
    __slots__ = ("keys", "runs", "cpu_seconds", "gpu_seconds", "charged_millis", "refunded_millis", "normalised_millis", "sites", "measures", "figures", "previous", "is_others")
    class NormalisedMillisEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class MeasuresEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class FiguresEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    KEYS_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    GPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CHARGED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    NORMALISED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    MEASURES_FIELD_NUMBER: _ClassVar[int]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    IS_OTHERS_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedScalarFieldContainer[str]
    runs: int
    cpu_seconds: int
    gpu_seconds: int
    charged_millis: int
    refunded_millis: int
    normalised_millis: _containers.ScalarMap[str, int]
    sites: _containers.RepeatedCompositeFieldContainer[UsageRow]
    measures: _containers.ScalarMap[str, int]
    figures: _containers.ScalarMap[str, float]
    previous: UsageRow
    is_others: bool
    def __init__(self, keys: _Optional[_Iterable[str]] = ..., runs: _Optional[int] = ..., cpu_seconds: _Optional[int] = ..., gpu_seconds: _Optional[int] = ..., charged_millis: _Optional[int] = ..., refunded_millis: _Optional[int] = ..., normalised_millis: _Optional[_Mapping[str, int]] = ..., sites: _Optional[_Iterable[_Union[UsageRow, _Mapping]]] = ..., measures: _Optional[_Mapping[str, int]] = ..., figures: _Optional[_Mapping[str, float]] = ..., previous: _Optional[_Union[UsageRow, _Mapping]] = ..., is_others: _Optional[bool] = ...) -> None: ...

class ListJobsRequest(_message.Message):
    __slots__ = ("selection", "job_ids", "flagged", "page_size", "page_token", "filters", "sort")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    JOB_IDS_FIELD_NUMBER: _ClassVar[int]
    FLAGGED_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    SORT_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    job_ids: _containers.RepeatedScalarFieldContainer[str]
    flagged: bool
    page_size: int
    page_token: str
    filters: _containers.RepeatedCompositeFieldContainer[Filter]
    sort: str
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., job_ids: _Optional[_Iterable[str]] = ..., flagged: _Optional[bool] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., filters: _Optional[_Iterable[_Union[Filter, _Mapping]]] = ..., sort: _Optional[str] = ...) -> None: ...

class ListJobsResponse(_message.Message):
    __slots__ = ("jobs", "next_page_token")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[Job]
    next_page_token: str
    def __init__(self, jobs: _Optional[_Iterable[_Union[Job, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ("key", "record", "price", "start_time", "end_time", "wall_seconds", "cpu_seconds", "gpu_seconds", "charged_millis", "refunded_millis")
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
    RECORD_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    WALL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    GPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CHARGED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    key: str
    record: _usage_pb2.UsageRecord
    price: _charges_pb2.Price
    start_time: int
    end_time: int
    wall_seconds: int
    cpu_seconds: int
    gpu_seconds: int
    charged_millis: _containers.ScalarMap[str, int]
    refunded_millis: _containers.ScalarMap[str, int]
    def __init__(self, key: _Optional[str] = ..., record: _Optional[_Union[_usage_pb2.UsageRecord, _Mapping]] = ..., price: _Optional[_Union[_charges_pb2.Price, _Mapping]] = ..., start_time: _Optional[int] = ..., end_time: _Optional[int] = ..., wall_seconds: _Optional[int] = ..., cpu_seconds: _Optional[int] = ..., gpu_seconds: _Optional[int] = ..., charged_millis: _Optional[_Mapping[str, int]] = ..., refunded_millis: _Optional[_Mapping[str, int]] = ...) -> None: ...

class ExplainJobRequest(_message.Message):
    __slots__ = ("job_id", "selection")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    selection: Selection
    def __init__(self, job_id: _Optional[str] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ...) -> None: ...

class ExplainJobResponse(_message.Message):
    __slots__ = ("explanations",)
    EXPLANATIONS_FIELD_NUMBER: _ClassVar[int]
    explanations: _containers.RepeatedCompositeFieldContainer[Explanation]
    def __init__(self, explanations: _Optional[_Iterable[_Union[Explanation, _Mapping]]] = ...) -> None: ...

class Explanation(_message.Message):
    __slots__ = ("job", "journal_number", "steps")
    JOB_FIELD_NUMBER: _ClassVar[int]
    JOURNAL_NUMBER_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    job: Job
    journal_number: int
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ..., journal_number: _Optional[int] = ..., steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("label", "text")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    label: str
    text: str
    def __init__(self, label: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class QuoteJobRequest(_message.Message):
    __slots__ = ("record",)
    RECORD_FIELD_NUMBER: _ClassVar[int]
    record: _usage_pb2.UsageRecord
    def __init__(self, record: _Optional[_Union[_usage_pb2.UsageRecord, _Mapping]] = ...) -> None: ...

class QuoteJobResponse(_message.Message):
    __slots__ = ("explanation", "balances", "missing_peers")
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    BALANCES_FIELD_NUMBER: _ClassVar[int]
    MISSING_PEERS_FIELD_NUMBER: _ClassVar[int]
    explanation: Explanation
    balances: _containers.RepeatedCompositeFieldContainer[Balance]
    missing_peers: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, explanation: _Optional[_Union[Explanation, _Mapping]] = ..., balances: _Optional[_Iterable[_Union[Balance, _Mapping]]] = ..., missing_peers: _Optional[_Iterable[str]] = ...) -> None: ...

class GetBalancesRequest(_message.Message):
    __slots__ = ("projects", "categories", "at", "with_users", "login", "page_size", "page_token", "federated", "normalised", "statuses", "groups")
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    WITH_USERS_FIELD_NUMBER: _ClassVar[int]
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    FEDERATED_FIELD_NUMBER: _ClassVar[int]
    NORMALISED_FIELD_NUMBER: _ClassVar[int]
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    projects: _containers.RepeatedScalarFieldContainer[str]
    categories: _containers.RepeatedScalarFieldContainer[str]
    at: str
    with_users: bool
    login: str
    page_size: int
    page_token: str
    federated: bool
    normalised: bool
    statuses: _containers.RepeatedScalarFieldContainer[str]
    groups: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, projects: _Optional[_Iterable[str]] = ..., categories: _Optional[_Iterable[str]] = ..., at: _Optional[str] = ..., with_users: _Optional[bool] = ..., login: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., federated: _Optional[bool] = ..., normalised: _Optional[bool] = ..., statuses: _Optional[_Iterable[str]] = ..., groups: _Optional[_Iterable[str]] = ...) -> None: ...

class GetBalancesResponse(_message.Message):
    __slots__ = ("balances", "next_page_token", "warnings", "updated_time", "timezone", "coverage", "normalised_units")
    BALANCES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    UPDATED_TIME_FIELD_NUMBER: _ClassVar[int]
    TIMEZONE_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    NORMALISED_UNITS_FIELD_NUMBER: _ClassVar[int]
    balances: _containers.RepeatedCompositeFieldContainer[Balance]
    next_page_token: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    updated_time: int
    timezone: str
    coverage: Coverage
    normalised_units: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, balances: _Optional[_Iterable[_Union[Balance, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ..., updated_time: _Optional[int] = ..., timezone: _Optional[str] = ..., coverage: _Optional[_Union[Coverage, _Mapping]] = ..., normalised_units: _Optional[_Iterable[str]] = ...) -> None: ...

class Balance(_message.Message):
    __slots__ = ("project", "category", "unit", "project_number", "site_titles", "from_date", "to_date", "granted_millis", "used_millis", "refunded_millis", "remaining_millis", "ceiling_millis", "status", "burn_millis", "exhaustion_date", "grant_ids", "users", "sites", "normalised_used_millis", "normalised_remaining_millis", "held_millis", "available_millis", "suspended", "caps")
    class NormalisedUsedMillisEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class NormalisedRemainingMillisEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    PROJECT_NUMBER_FIELD_NUMBER: _ClassVar[int]
    SITE_TITLES_FIELD_NUMBER: _ClassVar[int]
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    TO_DATE_FIELD_NUMBER: _ClassVar[int]
    GRANTED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    USED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REMAINING_MILLIS_FIELD_NUMBER: _ClassVar[int]
    CEILING_MILLIS_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    BURN_MILLIS_FIELD_NUMBER: _ClassVar[int]
    EXHAUSTION_DATE_FIELD_NUMBER: _ClassVar[int]
    GRANT_IDS_FIELD_NUMBER: _ClassVar[int]
    USERS_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    NORMALISED_USED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    NORMALISED_REMAINING_MILLIS_FIELD_NUMBER: _ClassVar[int]
    HELD_MILLIS_FIELD_NUMBER: _ClassVar[int]
    AVAILABLE_MILLIS_FIELD_NUMBER: _ClassVar[int]
    SUSPENDED_FIELD_NUMBER: _ClassVar[int]
    CAPS_FIELD_NUMBER: _ClassVar[int]
    project: str
    category: str
    unit: str
    project_number: str
    site_titles: _containers.RepeatedScalarFieldContainer[str]
    from_date: str
    to_date: str
    granted_millis: int
    used_millis: int
    refunded_millis: int
    remaining_millis: int
    ceiling_millis: int
    status: str
    burn_millis: int
    exhaustion_date: str
    grant_ids: _containers.RepeatedScalarFieldContainer[str]
    users: _containers.RepeatedCompositeFieldContainer[UserShare]
    sites: _containers.RepeatedCompositeFieldContainer[SiteShare]
    normalised_used_millis: _containers.ScalarMap[str, int]
    normalised_remaining_millis: _containers.ScalarMap[str, int]
    held_millis: int
    available_millis: int
    suspended: bool
    caps: _containers.RepeatedCompositeFieldContainer[MemberCap]
    def __init__(self, project: _Optional[str] = ..., category: _Optional[str] = ..., unit: _Optional[str] = ..., project_number: _Optional[str] = ..., site_titles: _Optional[_Iterable[str]] = ..., from_date: _Optional[str] = ..., to_date: _Optional[str] = ..., granted_millis: _Optional[int] = ..., used_millis: _Optional[int] = ..., refunded_millis: _Optional[int] = ..., remaining_millis: _Optional[int] = ..., ceiling_millis: _Optional[int] = ..., status: _Optional[str] = ..., burn_millis: _Optional[int] = ..., exhaustion_date: _Optional[str] = ..., grant_ids: _Optional[_Iterable[str]] = ..., users: _Optional[_Iterable[_Union[UserShare, _Mapping]]] = ..., sites: _Optional[_Iterable[_Union[SiteShare, _Mapping]]] = ..., normalised_used_millis: _Optional[_Mapping[str, int]] = ..., normalised_remaining_millis: _Optional[_Mapping[str, int]] = ..., held_millis: _Optional[int] = ..., available_millis: _Optional[int] = ..., suspended: _Optional[bool] = ..., caps: _Optional[_Iterable[_Union[MemberCap, _Mapping]]] = ...) -> None: ...

class MemberCap(_message.Message):
    __slots__ = ("login", "cap_millis", "used_millis")
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    CAP_MILLIS_FIELD_NUMBER: _ClassVar[int]
    USED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    login: str
    cap_millis: int
    used_millis: int
    def __init__(self, login: _Optional[str] = ..., cap_millis: _Optional[int] = ..., used_millis: _Optional[int] = ...) -> None: ...

class SiteShare(_message.Message):
    __slots__ = ("site", "used_millis", "refunded_millis", "users")
    SITE_FIELD_NUMBER: _ClassVar[int]
    USED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    USERS_FIELD_NUMBER: _ClassVar[int]
    site: str
    used_millis: int
    refunded_millis: int
    users: _containers.RepeatedCompositeFieldContainer[UserShare]
    def __init__(self, site: _Optional[str] = ..., used_millis: _Optional[int] = ..., refunded_millis: _Optional[int] = ..., users: _Optional[_Iterable[_Union[UserShare, _Mapping]]] = ...) -> None: ...

class UserShare(_message.Message):
    __slots__ = ("user", "name", "runs", "used_millis", "refunded_millis")
    USER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    USED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    user: str
    name: str
    runs: int
    used_millis: int
    refunded_millis: int
    def __init__(self, user: _Optional[str] = ..., name: _Optional[str] = ..., runs: _Optional[int] = ..., used_millis: _Optional[int] = ..., refunded_millis: _Optional[int] = ...) -> None: ...

class GetStatementRequest(_message.Message):
    __slots__ = ("selection", "federated")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    FEDERATED_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    federated: bool
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., federated: _Optional[bool] = ...) -> None: ...

class GetStatementResponse(_message.Message):
    __slots__ = ("rows", "missing_peers")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    MISSING_PEERS_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedCompositeFieldContainer[StatementRow]
    missing_peers: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, rows: _Optional[_Iterable[_Union[StatementRow, _Mapping]]] = ..., missing_peers: _Optional[_Iterable[str]] = ...) -> None: ...

class StatementRow(_message.Message):
    __slots__ = ("project", "category", "opening_millis", "granted_millis", "expired_millis", "charged_millis", "refunded_millis", "closing_millis", "transferred_millis")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    OPENING_MILLIS_FIELD_NUMBER: _ClassVar[int]
    GRANTED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    EXPIRED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    CHARGED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    CLOSING_MILLIS_FIELD_NUMBER: _ClassVar[int]
    TRANSFERRED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    project: str
    category: str
    opening_millis: int
    granted_millis: int
    expired_millis: int
    charged_millis: int
    refunded_millis: int
    closing_millis: int
    transferred_millis: int
    def __init__(self, project: _Optional[str] = ..., category: _Optional[str] = ..., opening_millis: _Optional[int] = ..., granted_millis: _Optional[int] = ..., expired_millis: _Optional[int] = ..., charged_millis: _Optional[int] = ..., refunded_millis: _Optional[int] = ..., closing_millis: _Optional[int] = ..., transferred_millis: _Optional[int] = ...) -> None: ...

class ListGrantsRequest(_message.Message):
    __slots__ = ("projects", "federated")
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    FEDERATED_FIELD_NUMBER: _ClassVar[int]
    projects: _containers.RepeatedScalarFieldContainer[str]
    federated: bool
    def __init__(self, projects: _Optional[_Iterable[str]] = ..., federated: _Optional[bool] = ...) -> None: ...

class ListGrantsResponse(_message.Message):
    __slots__ = ("grants", "missing_peers")
    GRANTS_FIELD_NUMBER: _ClassVar[int]
    MISSING_PEERS_FIELD_NUMBER: _ClassVar[int]
    grants: _containers.RepeatedCompositeFieldContainer[GrantInfo]
    missing_peers: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, grants: _Optional[_Iterable[_Union[GrantInfo, _Mapping]]] = ..., missing_peers: _Optional[_Iterable[str]] = ...) -> None: ...

class GrantInfo(_message.Message):
    __slots__ = ("id", "project", "category", "from_date", "to_date", "priority", "sites", "ceiling_percent", "granted_millis", "transferred_millis", "drawn_millis", "remaining_millis", "carried_in_millis", "carried_out_millis")
    ID_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    TO_DATE_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    CEILING_PERCENT_FIELD_NUMBER: _ClassVar[int]
    GRANTED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    TRANSFERRED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    DRAWN_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REMAINING_MILLIS_FIELD_NUMBER: _ClassVar[int]
    CARRIED_IN_MILLIS_FIELD_NUMBER: _ClassVar[int]
    CARRIED_OUT_MILLIS_FIELD_NUMBER: _ClassVar[int]
    id: str
    project: str
    category: str
    from_date: str
    to_date: str
    priority: int
    sites: _containers.RepeatedScalarFieldContainer[str]
    ceiling_percent: float
    granted_millis: int
    transferred_millis: int
    drawn_millis: int
    remaining_millis: int
    carried_in_millis: int
    carried_out_millis: int
    def __init__(self, id: _Optional[str] = ..., project: _Optional[str] = ..., category: _Optional[str] = ..., from_date: _Optional[str] = ..., to_date: _Optional[str] = ..., priority: _Optional[int] = ..., sites: _Optional[_Iterable[str]] = ..., ceiling_percent: _Optional[float] = ..., granted_millis: _Optional[int] = ..., transferred_millis: _Optional[int] = ..., drawn_millis: _Optional[int] = ..., remaining_millis: _Optional[int] = ..., carried_in_millis: _Optional[int] = ..., carried_out_millis: _Optional[int] = ...) -> None: ...

class ListAlertsRequest(_message.Message):
    __slots__ = ("selection", "page_size", "page_token")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    page_size: int
    page_token: str
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListAlertsResponse(_message.Message):
    __slots__ = ("alerts", "next_page_token")
    ALERTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    alerts: _containers.RepeatedCompositeFieldContainer[_alerts_pb2.Alert]
    next_page_token: str
    def __init__(self, alerts: _Optional[_Iterable[_Union[_alerts_pb2.Alert, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListSourcesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListSourcesResponse(_message.Message):
    __slots__ = ("sources", "warnings")
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    sources: _containers.RepeatedCompositeFieldContainer[SourceInfo]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, sources: _Optional[_Iterable[_Union[SourceInfo, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class SourceInfo(_message.Message):
    __slots__ = ("heartbeat", "state")
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    heartbeat: _usage_pb2.Heartbeat
    state: str
    def __init__(self, heartbeat: _Optional[_Union[_usage_pb2.Heartbeat, _Mapping]] = ..., state: _Optional[str] = ...) -> None: ...

class ListMembershipsRequest(_message.Message):
    __slots__ = ("login",)
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    login: str
    def __init__(self, login: _Optional[str] = ...) -> None: ...

class ListMembershipsResponse(_message.Message):
    __slots__ = ("memberships",)
    MEMBERSHIPS_FIELD_NUMBER: _ClassVar[int]
    memberships: _containers.RepeatedCompositeFieldContainer[Membership]
    def __init__(self, memberships: _Optional[_Iterable[_Union[Membership, _Mapping]]] = ...) -> None: ...

class Membership(_message.Message):
    __slots__ = ("project", "number", "is_default", "is_leader")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    IS_DEFAULT_FIELD_NUMBER: _ClassVar[int]
    IS_LEADER_FIELD_NUMBER: _ClassVar[int]
    project: str
    number: str
    is_default: bool
    is_leader: bool
    def __init__(self, project: _Optional[str] = ..., number: _Optional[str] = ..., is_default: _Optional[bool] = ..., is_leader: _Optional[bool] = ...) -> None: ...
