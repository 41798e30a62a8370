from gridtally_probe.wire import query_pb2 as _query_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ListAllBalancesRequest(_message.Message):
    __slots__ = ("projects", "categories", "at")
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    projects: _containers.RepeatedScalarFieldContainer[str]
    categories: _containers.RepeatedScalarFieldContainer[str]
    at: str
    def __init__(self, projects: _Optional[_Iterable[str]] = ..., categories: _Optional[_Iterable[str]] = ..., at: _Optional[str] = ...) -> None: ...

class ListAllBalancesResponse(_message.Message):
    __slots__ = ("all", "idle_projects")
    ALL_FIELD_NUMBER: _ClassVar[int]
    IDLE_PROJECTS_FIELD_NUMBER: _ClassVar[int]
    all: _query_pb2.GetBalancesResponse
    idle_projects: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, all: _Optional[_Union[_query_pb2.GetBalancesResponse, _Mapping]] = ..., idle_projects: _Optional[_Iterable[str]] = ...) -> None: ...

class CountJobsRequest(_message.Message):
    __slots__ = ("selection", "filters")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    selection: _query_pb2.Selection
    filters: _containers.RepeatedCompositeFieldContainer[_query_pb2.Filter]
    def __init__(self, selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., filters: _Optional[_Iterable[_Union[_query_pb2.Filter, _Mapping]]] = ...) -> None: ...

class CountJobsResponse(_message.Message):
    __slots__ = ("jobs",)
    JOBS_FIELD_NUMBER: _ClassVar[int]
    jobs: int
    def __init__(self, jobs: _Optional[int] = ...) -> None: ...

class ListRefundedJobsRequest(_message.Message):
    __slots__ = ("selection", "page_size", "page_token")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    selection: _query_pb2.Selection
    page_size: int
    page_token: str
    def __init__(self, selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListRefundedJobsResponse(_message.Message):
    __slots__ = ("refunds", "next_page_token")
    REFUNDS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    refunds: _containers.RepeatedCompositeFieldContainer[RefundedJob]
    next_page_token: str
    def __init__(self, refunds: _Optional[_Iterable[_Union[RefundedJob, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class RefundedJob(_message.Message):
    __slots__ = ("job", "time", "who", "reason")
    JOB_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    WHO_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    job: _query_pb2.Job
    time: int
    who: str
    reason: str
    def __init__(self, job: _Optional[_Union[_query_pb2.Job, _Mapping]] = ..., time: _Optional[int] = ..., who: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class ListQueuesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListQueuesResponse(_message.Message):
    __slots__ = ("queues",)
    QUEUES_FIELD_NUMBER: _ClassVar[int]
    queues: _containers.RepeatedCompositeFieldContainer[ProjectQueue]
    def __init__(self, queues: _Optional[_Iterable[_Union[ProjectQueue, _Mapping]]] = ...) -> None: ...

class ProjectQueue(_message.Message):
    __slots__ = ("project", "site", "cluster", "time", "queued_jobs", "running_jobs", "cpus", "free_cpus")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    QUEUED_JOBS_FIELD_NUMBER: _ClassVar[int]
    RUNNING_JOBS_FIELD_NUMBER: _ClassVar[int]
    CPUS_FIELD_NUMBER: _ClassVar[int]
    FREE_CPUS_FIELD_NUMBER: _ClassVar[int]
    project: str
    site: str
    cluster: str
    time: int
    queued_jobs: int
    running_jobs: int
    cpus: int
    free_cpus: int
    def __init__(self, project: _Optional[str] = ..., site: _Optional[str] = ..., cluster: _Optional[str] = ..., time: _Optional[int] = ..., queued_jobs: _Optional[int] = ..., running_jobs: _Optional[int] = ..., cpus: _Optional[int] = ..., free_cpus: _Optional[int] = ...) -> None: ...
