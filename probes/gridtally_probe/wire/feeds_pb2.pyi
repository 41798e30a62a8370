from gridtally_probe.wire import query_pb2 as _query_pb2
from gridtally_probe.wire import usage_pb2 as _usage_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LeaseStep(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LEASE_STEP_UNSPECIFIED: _ClassVar[LeaseStep]
    LEASE_STEP_TAKE: _ClassVar[LeaseStep]
    LEASE_STEP_RENEW: _ClassVar[LeaseStep]
    LEASE_STEP_END: _ClassVar[LeaseStep]
LEASE_STEP_UNSPECIFIED: LeaseStep
LEASE_STEP_TAKE: LeaseStep
LEASE_STEP_RENEW: LeaseStep
LEASE_STEP_END: LeaseStep

class ListFeedJobsRequest(_message.Message):
    __slots__ = ("selection", "page_size", "page_token", "with_restored_jobs")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    WITH_RESTORED_JOBS_FIELD_NUMBER: _ClassVar[int]
    selection: _query_pb2.Selection
    page_size: int
    page_token: str
    with_restored_jobs: bool
    def __init__(self, selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., with_restored_jobs: _Optional[bool] = ...) -> None: ...

class ListFeedJobsResponse(_message.Message):
    __slots__ = ("jobs", "next_page_token", "restored_jobs")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    RESTORED_JOBS_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[FeedJob]
    next_page_token: str
    restored_jobs: _containers.RepeatedCompositeFieldContainer[FeedJob]
    def __init__(self, jobs: _Optional[_Iterable[_Union[FeedJob, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., restored_jobs: _Optional[_Iterable[_Union[FeedJob, _Mapping]]] = ...) -> None: ...

class FeedJob(_message.Message):
    __slots__ = ("id", "site", "cluster", "job_id", "user", "project", "account", "partition", "qos", "state", "exit_status", "name", "submit_time", "start_time", "end_time", "wall_seconds", "allocated", "hosts", "exclusive", "used_cpu_seconds", "score_millis", "is_last", "charged_millis", "refunded_millis")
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
    ID_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    QOS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    EXIT_STATUS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SUBMIT_TIME_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    WALL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    EXCLUSIVE_FIELD_NUMBER: _ClassVar[int]
    USED_CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SCORE_MILLIS_FIELD_NUMBER: _ClassVar[int]
    IS_LAST_FIELD_NUMBER: _ClassVar[int]
    CHARGED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    id: str
    site: str
    cluster: str
    job_id: str
    user: str
    project: str
    account: str
    partition: str
    qos: str
    state: str
    exit_status: str
    name: str
    submit_time: int
    start_time: int
    end_time: int
    wall_seconds: int
    allocated: _usage_pb2.Resources
    hosts: str
    exclusive: bool
    used_cpu_seconds: int
    score_millis: int
    is_last: bool
    charged_millis: _containers.ScalarMap[str, int]
    refunded_millis: _containers.ScalarMap[str, int]
    def __init__(self, id: _Optional[str] = ..., site: _Optional[str] = ..., cluster: _Optional[str] = ..., job_id: _Optional[str] = ..., user: _Optional[str] = ..., project: _Optional[str] = ..., account: _Optional[str] = ..., partition: _Optional[str] = ..., qos: _Optional[str] = ..., state: _Optional[str] = ..., exit_status: _Optional[str] = ..., name: _Optional[str] = ..., submit_time: _Optional[int] = ..., start_time: _Optional[int] = ..., end_time: _Optional[int] = ..., wall_seconds: _Optional[int] = ..., allocated: _Optional[_Union[_usage_pb2.Resources, _Mapping]] = ..., hosts: _Optional[str] = ..., exclusive: _Optional[bool] = ..., used_cpu_seconds: _Optional[int] = ..., score_millis: _Optional[int] = ..., is_last: _Optional[bool] = ..., charged_millis: _Optional[_Mapping[str, int]] = ..., refunded_millis: _Optional[_Mapping[str, int]] = ...) -> None: ...

class RememberRowsRequest(_message.Message):
    __slots__ = ("channel", "selection", "rows")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    channel: str
    selection: _query_pb2.Selection
    rows: _containers.RepeatedCompositeFieldContainer[SummaryRow]
    def __init__(self, channel: _Optional[str] = ..., selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., rows: _Optional[_Iterable[_Union[SummaryRow, _Mapping]]] = ...) -> None: ...

class RememberRowsResponse(_message.Message):
    __slots__ = ("vanished",)
    VANISHED_FIELD_NUMBER: _ClassVar[int]
    vanished: _containers.RepeatedCompositeFieldContainer[SummaryRow]
    def __init__(self, vanished: _Optional[_Iterable[_Union[SummaryRow, _Mapping]]] = ...) -> None: ...

class SummaryRow(_message.Message):
    __slots__ = ("format_version", "month", "identity", "site", "cluster", "project")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    MONTH_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    month: str
    identity: str
    site: str
    cluster: str
    project: str
    def __init__(self, format_version: _Optional[int] = ..., month: _Optional[str] = ..., identity: _Optional[str] = ..., site: _Optional[str] = ..., cluster: _Optional[str] = ..., project: _Optional[str] = ...) -> None: ...

class SentRun(_message.Message):
    __slots__ = ("receiver", "keys", "cluster", "project", "end_time", "records", "difference")
    RECEIVER_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    receiver: str
    keys: _containers.RepeatedScalarFieldContainer[str]
    cluster: str
    project: str
    end_time: int
    records: _containers.RepeatedCompositeFieldContainer[SentRecord]
    difference: str
    def __init__(self, receiver: _Optional[str] = ..., keys: _Optional[_Iterable[str]] = ..., cluster: _Optional[str] = ..., project: _Optional[str] = ..., end_time: _Optional[int] = ..., records: _Optional[_Iterable[_Union[SentRecord, _Mapping]]] = ..., difference: _Optional[str] = ...) -> None: ...

class SentRecord(_message.Message):
    __slots__ = ("job", "digest", "identity", "row", "is_uncounted", "is_unconfirmed", "is_deleted", "is_presumed")
    JOB_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    ROW_FIELD_NUMBER: _ClassVar[int]
    IS_UNCOUNTED_FIELD_NUMBER: _ClassVar[int]
    IS_UNCONFIRMED_FIELD_NUMBER: _ClassVar[int]
    IS_DELETED_FIELD_NUMBER: _ClassVar[int]
    IS_PRESUMED_FIELD_NUMBER: _ClassVar[int]
    job: FeedJob
    digest: str
    identity: str
    row: str
    is_uncounted: bool
    is_unconfirmed: bool
    is_deleted: bool
    is_presumed: bool
    def __init__(self, job: _Optional[_Union[FeedJob, _Mapping]] = ..., digest: _Optional[str] = ..., identity: _Optional[str] = ..., row: _Optional[str] = ..., is_uncounted: _Optional[bool] = ..., is_unconfirmed: _Optional[bool] = ..., is_deleted: _Optional[bool] = ..., is_presumed: _Optional[bool] = ...) -> None: ...

class FeedRun(_message.Message):
    __slots__ = ("keys", "jobs", "sent", "restored_jobs", "restore_time")
    KEYS_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    SENT_FIELD_NUMBER: _ClassVar[int]
    RESTORED_JOBS_FIELD_NUMBER: _ClassVar[int]
    RESTORE_TIME_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedScalarFieldContainer[str]
    jobs: _containers.RepeatedCompositeFieldContainer[FeedJob]
    sent: _containers.RepeatedCompositeFieldContainer[SentRun]
    restored_jobs: _containers.RepeatedCompositeFieldContainer[FeedJob]
    restore_time: int
    def __init__(self, keys: _Optional[_Iterable[str]] = ..., jobs: _Optional[_Iterable[_Union[FeedJob, _Mapping]]] = ..., sent: _Optional[_Iterable[_Union[SentRun, _Mapping]]] = ..., restored_jobs: _Optional[_Iterable[_Union[FeedJob, _Mapping]]] = ..., restore_time: _Optional[int] = ...) -> None: ...

class ListFeedRunsRequest(_message.Message):
    __slots__ = ("receiver", "selection", "page_size", "page_token")
    RECEIVER_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    receiver: str
    selection: _query_pb2.Selection
    page_size: int
    page_token: str
    def __init__(self, receiver: _Optional[str] = ..., selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListFeedRunsResponse(_message.Message):
    __slots__ = ("runs", "next_page_token")
    RUNS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedCompositeFieldContainer[FeedRun]
    next_page_token: str
    def __init__(self, runs: _Optional[_Iterable[_Union[FeedRun, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListWithdrawnRunsRequest(_message.Message):
    __slots__ = ("receiver", "selection", "page_size", "page_token")
    RECEIVER_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    receiver: str
    selection: _query_pb2.Selection
    page_size: int
    page_token: str
    def __init__(self, receiver: _Optional[str] = ..., selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListWithdrawnRunsResponse(_message.Message):
    __slots__ = ("runs", "next_page_token")
    RUNS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedCompositeFieldContainer[FeedRun]
    next_page_token: str
    def __init__(self, runs: _Optional[_Iterable[_Union[FeedRun, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class NoteSentRunsRequest(_message.Message):
    __slots__ = ("receiver", "runs", "rows_to_restate")
    RECEIVER_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    ROWS_TO_RESTATE_FIELD_NUMBER: _ClassVar[int]
    receiver: str
    runs: _containers.RepeatedCompositeFieldContainer[SentRun]
    rows_to_restate: _containers.RepeatedCompositeFieldContainer[SummaryRow]
    def __init__(self, receiver: _Optional[str] = ..., runs: _Optional[_Iterable[_Union[SentRun, _Mapping]]] = ..., rows_to_restate: _Optional[_Iterable[_Union[SummaryRow, _Mapping]]] = ...) -> None: ...

class NoteSentRunsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListRestatedRowsRequest(_message.Message):
    __slots__ = ("receiver", "month")
    RECEIVER_FIELD_NUMBER: _ClassVar[int]
    MONTH_FIELD_NUMBER: _ClassVar[int]
    receiver: str
    month: str
    def __init__(self, receiver: _Optional[str] = ..., month: _Optional[str] = ...) -> None: ...

class ListRestatedRowsResponse(_message.Message):
    __slots__ = ("rows",)
    ROWS_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedCompositeFieldContainer[RestatedRow]
    def __init__(self, rows: _Optional[_Iterable[_Union[RestatedRow, _Mapping]]] = ...) -> None: ...

class RestatedRow(_message.Message):
    __slots__ = ("identity", "jobs", "wall_seconds", "used_cpu_seconds", "earliest_end_time", "latest_end_time")
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    WALL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    USED_CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    EARLIEST_END_TIME_FIELD_NUMBER: _ClassVar[int]
    LATEST_END_TIME_FIELD_NUMBER: _ClassVar[int]
    identity: str
    jobs: int
    wall_seconds: int
    used_cpu_seconds: int
    earliest_end_time: int
    latest_end_time: int
    def __init__(self, identity: _Optional[str] = ..., jobs: _Optional[int] = ..., wall_seconds: _Optional[int] = ..., used_cpu_seconds: _Optional[int] = ..., earliest_end_time: _Optional[int] = ..., latest_end_time: _Optional[int] = ...) -> None: ...

class ListFeedDifferencesRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListFeedDifferencesResponse(_message.Message):
    __slots__ = ("runs", "next_page_token")
    RUNS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedCompositeFieldContainer[SentRun]
    next_page_token: str
    def __init__(self, runs: _Optional[_Iterable[_Union[SentRun, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ResendFeedRecordsRequest(_message.Message):
    __slots__ = ("receiver", "record_ids")
    RECEIVER_FIELD_NUMBER: _ClassVar[int]
    RECORD_IDS_FIELD_NUMBER: _ClassVar[int]
    receiver: str
    record_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, receiver: _Optional[str] = ..., record_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class ResendFeedRecordsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class LeaseReceiverRequest(_message.Message):
    __slots__ = ("receiver", "sender", "step")
    RECEIVER_FIELD_NUMBER: _ClassVar[int]
    SENDER_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    receiver: str
    sender: str
    step: LeaseStep
    def __init__(self, receiver: _Optional[str] = ..., sender: _Optional[str] = ..., step: _Optional[_Union[LeaseStep, str]] = ...) -> None: ...

class LeaseReceiverResponse(_message.Message):
    __slots__ = ("is_granted",)
    IS_GRANTED_FIELD_NUMBER: _ClassVar[int]
    is_granted: bool
    def __init__(self, is_granted: _Optional[bool] = ...) -> None: ...

class GetFeedSettingsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetFeedSettingsResponse(_message.Message):
    __slots__ = ("settings",)
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    settings: str
    def __init__(self, settings: _Optional[str] = ...) -> None: ...

class FindFeedTwinsRequest(_message.Message):
    __slots__ = ("records",)
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedCompositeFieldContainer[_usage_pb2.UsageRecord]
    def __init__(self, records: _Optional[_Iterable[_Union[_usage_pb2.UsageRecord, _Mapping]]] = ...) -> None: ...

class FindFeedTwinsResponse(_message.Message):
    __slots__ = ("twins", "example")
    TWINS_FIELD_NUMBER: _ClassVar[int]
    EXAMPLE_FIELD_NUMBER: _ClassVar[int]
    twins: int
    example: str
    def __init__(self, twins: _Optional[int] = ..., example: _Optional[str] = ...) -> None: ...
