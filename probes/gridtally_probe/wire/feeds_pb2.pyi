from gridtally_probe.wire import query_pb2 as _query_pb2
from gridtally_probe.wire import usage_pb2 as _usage_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ListFeedJobsRequest(_message.Message):
    __slots__ = ("selection", "page_size", "page_token")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    selection: _query_pb2.Selection
    page_size: int
    page_token: str
    def __init__(self, selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListFeedJobsResponse(_message.Message):
    __slots__ = ("jobs", "next_page_token")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[FeedJob]
    next_page_token: str
    def __init__(self, jobs: _Optional[_Iterable[_Union[FeedJob, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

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
