from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Guess(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GUESS_UNSPECIFIED: _ClassVar[Guess]
    GUESS_CLUSTER: _ClassVar[Guess]
    GUESS_RAW_ID: _ClassVar[Guess]
    GUESS_JOB_ID: _ClassVar[Guess]
    GUESS_SUBMIT_TIME: _ClassVar[Guess]
    GUESS_SUBMIT_HOUR: _ClassVar[Guess]
    GUESS_TIME_ZONE: _ClassVar[Guess]
    GUESS_RUN_TIMES: _ClassVar[Guess]
    GUESS_ELAPSED: _ClassVar[Guess]
    GUESS_GPUS: _ClassVar[Guess]
    GUESS_SIZE: _ClassVar[Guess]

class Scheduler(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SCHEDULER_UNSPECIFIED: _ClassVar[Scheduler]
    SCHEDULER_SLURM: _ClassVar[Scheduler]
    SCHEDULER_HTCONDOR: _ClassVar[Scheduler]
    SCHEDULER_OTHER: _ClassVar[Scheduler]
    SCHEDULER_STORAGE: _ClassVar[Scheduler]

class Origin(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ORIGIN_UNSPECIFIED: _ClassVar[Origin]
    ORIGIN_FILE: _ClassVar[Origin]
    ORIGIN_PROBE: _ClassVar[Origin]

class Evidence(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EVIDENCE_UNSPECIFIED: _ClassVar[Evidence]
    EVIDENCE_QUEUE: _ClassVar[Evidence]
    EVIDENCE_HISTORY: _ClassVar[Evidence]
    EVIDENCE_EPOCH: _ClassVar[Evidence]
GUESS_UNSPECIFIED: Guess
GUESS_CLUSTER: Guess
GUESS_RAW_ID: Guess
GUESS_JOB_ID: Guess
GUESS_SUBMIT_TIME: Guess
GUESS_SUBMIT_HOUR: Guess
GUESS_TIME_ZONE: Guess
GUESS_RUN_TIMES: Guess
GUESS_ELAPSED: Guess
GUESS_GPUS: Guess
GUESS_SIZE: Guess
SCHEDULER_UNSPECIFIED: Scheduler
SCHEDULER_SLURM: Scheduler
SCHEDULER_HTCONDOR: Scheduler
SCHEDULER_OTHER: Scheduler
SCHEDULER_STORAGE: Scheduler
ORIGIN_UNSPECIFIED: Origin
ORIGIN_FILE: Origin
ORIGIN_PROBE: Origin
EVIDENCE_UNSPECIFIED: Evidence
EVIDENCE_QUEUE: Evidence
EVIDENCE_HISTORY: Evidence
EVIDENCE_EPOCH: Evidence

class UsageBatch(_message.Message):
    __slots__ = ("format_version", "records", "rejects", "heartbeat", "snapshot", "import_id", "number", "associations", "table")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    REJECTS_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    IMPORT_ID_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    ASSOCIATIONS_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    records: _containers.RepeatedCompositeFieldContainer[UsageRecord]
    rejects: _containers.RepeatedCompositeFieldContainer[Reject]
    heartbeat: Heartbeat
    snapshot: Snapshot
    import_id: int
    number: int
    associations: Associations
    table: RecordTable
    def __init__(self, format_version: _Optional[int] = ..., records: _Optional[_Iterable[_Union[UsageRecord, _Mapping]]] = ..., rejects: _Optional[_Iterable[_Union[Reject, _Mapping]]] = ..., heartbeat: _Optional[_Union[Heartbeat, _Mapping]] = ..., snapshot: _Optional[_Union[Snapshot, _Mapping]] = ..., import_id: _Optional[int] = ..., number: _Optional[int] = ..., associations: _Optional[_Union[Associations, _Mapping]] = ..., table: _Optional[_Union[RecordTable, _Mapping]] = ...) -> None: ...

class RecordTable(_message.Message):
    __slots__ = ("shapes", "shape_number", "local_id", "job_id", "submit_time", "observed_time", "start_time", "end_time", "wall_seconds", "hosts", "name", "time_limit_seconds", "used_cpu_millis", "used_gpu_millis", "peak_memory_mib", "energy_joules")
    SHAPES_FIELD_NUMBER: _ClassVar[int]
    SHAPE_NUMBER_FIELD_NUMBER: _ClassVar[int]
    LOCAL_ID_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    SUBMIT_TIME_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_TIME_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    WALL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TIME_LIMIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    USED_CPU_MILLIS_FIELD_NUMBER: _ClassVar[int]
    USED_GPU_MILLIS_FIELD_NUMBER: _ClassVar[int]
    PEAK_MEMORY_MIB_FIELD_NUMBER: _ClassVar[int]
    ENERGY_JOULES_FIELD_NUMBER: _ClassVar[int]
    shapes: _containers.RepeatedCompositeFieldContainer[UsageRecord]
    shape_number: _containers.RepeatedScalarFieldContainer[int]
    local_id: _containers.RepeatedScalarFieldContainer[str]
    job_id: _containers.RepeatedScalarFieldContainer[str]
    submit_time: _containers.RepeatedScalarFieldContainer[int]
    observed_time: _containers.RepeatedScalarFieldContainer[int]
    start_time: _containers.RepeatedScalarFieldContainer[int]
    end_time: _containers.RepeatedScalarFieldContainer[int]
    wall_seconds: _containers.RepeatedScalarFieldContainer[int]
    hosts: _containers.RepeatedScalarFieldContainer[str]
    name: _containers.RepeatedScalarFieldContainer[str]
    time_limit_seconds: _containers.RepeatedScalarFieldContainer[int]
    used_cpu_millis: _containers.RepeatedScalarFieldContainer[int]
    used_gpu_millis: _containers.RepeatedScalarFieldContainer[int]
    peak_memory_mib: _containers.RepeatedScalarFieldContainer[int]
    energy_joules: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, shapes: _Optional[_Iterable[_Union[UsageRecord, _Mapping]]] = ..., shape_number: _Optional[_Iterable[int]] = ..., local_id: _Optional[_Iterable[str]] = ..., job_id: _Optional[_Iterable[str]] = ..., submit_time: _Optional[_Iterable[int]] = ..., observed_time: _Optional[_Iterable[int]] = ..., start_time: _Optional[_Iterable[int]] = ..., end_time: _Optional[_Iterable[int]] = ..., wall_seconds: _Optional[_Iterable[int]] = ..., hosts: _Optional[_Iterable[str]] = ..., name: _Optional[_Iterable[str]] = ..., time_limit_seconds: _Optional[_Iterable[int]] = ..., used_cpu_millis: _Optional[_Iterable[int]] = ..., used_gpu_millis: _Optional[_Iterable[int]] = ..., peak_memory_mib: _Optional[_Iterable[int]] = ..., energy_joules: _Optional[_Iterable[int]] = ...) -> None: ...

class UsageRecord(_message.Message):
    __slots__ = ("site", "cluster", "local_id", "submit_time", "scheduler", "job_id", "user", "account", "group", "partition", "qos", "state", "finished", "origin", "observed_time", "requested", "attempts", "used_cpu_millis", "name", "exit_status", "time_limit_seconds", "attributes", "flags", "guesses", "cut_to_window", "used_gpu_millis", "peak_memory_mib", "energy_joules", "readings")
    class AttributesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    SITE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    LOCAL_ID_FIELD_NUMBER: _ClassVar[int]
    SUBMIT_TIME_FIELD_NUMBER: _ClassVar[int]
    SCHEDULER_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    QOS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_TIME_FIELD_NUMBER: _ClassVar[int]
    REQUESTED_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    USED_CPU_MILLIS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    EXIT_STATUS_FIELD_NUMBER: _ClassVar[int]
    TIME_LIMIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    GUESSES_FIELD_NUMBER: _ClassVar[int]
    CUT_TO_WINDOW_FIELD_NUMBER: _ClassVar[int]
    USED_GPU_MILLIS_FIELD_NUMBER: _ClassVar[int]
    PEAK_MEMORY_MIB_FIELD_NUMBER: _ClassVar[int]
    ENERGY_JOULES_FIELD_NUMBER: _ClassVar[int]
    READINGS_FIELD_NUMBER: _ClassVar[int]
    site: str
    cluster: str
    local_id: str
    submit_time: int
    scheduler: Scheduler
    job_id: str
    user: str
    account: str
    group: str
    partition: str
    qos: str
    state: str
    finished: bool
    origin: Origin
    observed_time: int
    requested: Resources
    attempts: _containers.RepeatedCompositeFieldContainer[Attempt]
    used_cpu_millis: int
    name: str
    exit_status: str
    time_limit_seconds: int
    attributes: _containers.ScalarMap[str, str]
    flags: _containers.RepeatedScalarFieldContainer[str]
    guesses: _containers.RepeatedScalarFieldContainer[Guess]
    cut_to_window: bool
    used_gpu_millis: int
    peak_memory_mib: int
    energy_joules: int
    readings: _containers.RepeatedCompositeFieldContainer[StorageReading]
    def __init__(self, site: _Optional[str] = ..., cluster: _Optional[str] = ..., local_id: _Optional[str] = ..., submit_time: _Optional[int] = ..., scheduler: _Optional[_Union[Scheduler, str]] = ..., job_id: _Optional[str] = ..., user: _Optional[str] = ..., account: _Optional[str] = ..., group: _Optional[str] = ..., partition: _Optional[str] = ..., qos: _Optional[str] = ..., state: _Optional[str] = ..., finished: _Optional[bool] = ..., origin: _Optional[_Union[Origin, str]] = ..., observed_time: _Optional[int] = ..., requested: _Optional[_Union[Resources, _Mapping]] = ..., attempts: _Optional[_Iterable[_Union[Attempt, _Mapping]]] = ..., used_cpu_millis: _Optional[int] = ..., name: _Optional[str] = ..., exit_status: _Optional[str] = ..., time_limit_seconds: _Optional[int] = ..., attributes: _Optional[_Mapping[str, str]] = ..., flags: _Optional[_Iterable[str]] = ..., guesses: _Optional[_Iterable[_Union[Guess, str]]] = ..., cut_to_window: _Optional[bool] = ..., used_gpu_millis: _Optional[int] = ..., peak_memory_mib: _Optional[int] = ..., energy_joules: _Optional[int] = ..., readings: _Optional[_Iterable[_Union[StorageReading, _Mapping]]] = ...) -> None: ...

class StorageReading(_message.Message):
    __slots__ = ("day", "size_bytes", "observed_time", "read_as")
    DAY_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_TIME_FIELD_NUMBER: _ClassVar[int]
    READ_AS_FIELD_NUMBER: _ClassVar[int]
    day: int
    size_bytes: int
    observed_time: int
    read_as: str
    def __init__(self, day: _Optional[int] = ..., size_bytes: _Optional[int] = ..., observed_time: _Optional[int] = ..., read_as: _Optional[str] = ...) -> None: ...

class Attempt(_message.Message):
    __slots__ = ("start_time", "end_time", "wall_seconds", "allocated", "hosts", "evidence", "running", "earlier_wall_seconds", "account", "attributes", "node_shape", "node_shares", "exclusive")
    class AttributesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    WALL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    EARLIER_WALL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    NODE_SHAPE_FIELD_NUMBER: _ClassVar[int]
    NODE_SHARES_FIELD_NUMBER: _ClassVar[int]
    EXCLUSIVE_FIELD_NUMBER: _ClassVar[int]
    start_time: int
    end_time: int
    wall_seconds: int
    allocated: Resources
    hosts: str
    evidence: Evidence
    running: bool
    earlier_wall_seconds: int
    account: str
    attributes: _containers.ScalarMap[str, str]
    node_shape: NodeShape
    node_shares: _containers.RepeatedCompositeFieldContainer[NodeShare]
    exclusive: bool
    def __init__(self, start_time: _Optional[int] = ..., end_time: _Optional[int] = ..., wall_seconds: _Optional[int] = ..., allocated: _Optional[_Union[Resources, _Mapping]] = ..., hosts: _Optional[str] = ..., evidence: _Optional[_Union[Evidence, str]] = ..., running: _Optional[bool] = ..., earlier_wall_seconds: _Optional[int] = ..., account: _Optional[str] = ..., attributes: _Optional[_Mapping[str, str]] = ..., node_shape: _Optional[_Union[NodeShape, _Mapping]] = ..., node_shares: _Optional[_Iterable[_Union[NodeShare, _Mapping]]] = ..., exclusive: _Optional[bool] = ...) -> None: ...

class Resources(_message.Message):
    __slots__ = ("cpus", "gpus", "gpus_by_type", "memory_mib", "nodes", "disk_mib")
    class GpusByTypeEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    CPUS_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    GPUS_BY_TYPE_FIELD_NUMBER: _ClassVar[int]
    MEMORY_MIB_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    DISK_MIB_FIELD_NUMBER: _ClassVar[int]
    cpus: int
    gpus: int
    gpus_by_type: _containers.ScalarMap[str, int]
    memory_mib: int
    nodes: int
    disk_mib: int
    def __init__(self, cpus: _Optional[int] = ..., gpus: _Optional[int] = ..., gpus_by_type: _Optional[_Mapping[str, int]] = ..., memory_mib: _Optional[int] = ..., nodes: _Optional[int] = ..., disk_mib: _Optional[int] = ...) -> None: ...

class NodeShape(_message.Message):
    __slots__ = ("cores", "cpus_per_core", "gpus", "memory_mib")
    CORES_FIELD_NUMBER: _ClassVar[int]
    CPUS_PER_CORE_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_MIB_FIELD_NUMBER: _ClassVar[int]
    cores: int
    cpus_per_core: int
    gpus: int
    memory_mib: int
    def __init__(self, cores: _Optional[int] = ..., cpus_per_core: _Optional[int] = ..., gpus: _Optional[int] = ..., memory_mib: _Optional[int] = ...) -> None: ...

class NodeShare(_message.Message):
    __slots__ = ("host", "cpus", "gpus")
    HOST_FIELD_NUMBER: _ClassVar[int]
    CPUS_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    host: str
    cpus: int
    gpus: int
    def __init__(self, host: _Optional[str] = ..., cpus: _Optional[int] = ..., gpus: _Optional[int] = ...) -> None: ...

class Reject(_message.Message):
    __slots__ = ("site", "cluster", "place", "reason", "content", "content_format", "context", "local_id", "submit_time", "format_version", "stored_time")
    class ContextEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    SITE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    PLACE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FORMAT_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    LOCAL_ID_FIELD_NUMBER: _ClassVar[int]
    SUBMIT_TIME_FIELD_NUMBER: _ClassVar[int]
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    STORED_TIME_FIELD_NUMBER: _ClassVar[int]
    site: str
    cluster: str
    place: str
    reason: str
    content: bytes
    content_format: str
    context: _containers.ScalarMap[str, str]
    local_id: str
    submit_time: int
    format_version: int
    stored_time: int
    def __init__(self, site: _Optional[str] = ..., cluster: _Optional[str] = ..., place: _Optional[str] = ..., reason: _Optional[str] = ..., content: _Optional[bytes] = ..., content_format: _Optional[str] = ..., context: _Optional[_Mapping[str, str]] = ..., local_id: _Optional[str] = ..., submit_time: _Optional[int] = ..., format_version: _Optional[int] = ..., stored_time: _Optional[int] = ...) -> None: ...

class Heartbeat(_message.Message):
    __slots__ = ("site", "cluster", "scheduler", "host", "probe_version", "sent_time", "interval_seconds", "complete_until", "problems", "gaps", "spool_bytes")
    SITE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    SCHEDULER_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    PROBE_VERSION_FIELD_NUMBER: _ClassVar[int]
    SENT_TIME_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_UNTIL_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    SPOOL_BYTES_FIELD_NUMBER: _ClassVar[int]
    site: str
    cluster: str
    scheduler: Scheduler
    host: str
    probe_version: str
    sent_time: int
    interval_seconds: int
    complete_until: int
    problems: _containers.RepeatedScalarFieldContainer[str]
    gaps: _containers.RepeatedCompositeFieldContainer[Gap]
    spool_bytes: int
    def __init__(self, site: _Optional[str] = ..., cluster: _Optional[str] = ..., scheduler: _Optional[_Union[Scheduler, str]] = ..., host: _Optional[str] = ..., probe_version: _Optional[str] = ..., sent_time: _Optional[int] = ..., interval_seconds: _Optional[int] = ..., complete_until: _Optional[int] = ..., problems: _Optional[_Iterable[str]] = ..., gaps: _Optional[_Iterable[_Union[Gap, _Mapping]]] = ..., spool_bytes: _Optional[int] = ...) -> None: ...

class Gap(_message.Message):
    __slots__ = ("start_time", "end_time", "cause")
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    start_time: int
    end_time: int
    cause: str
    def __init__(self, start_time: _Optional[int] = ..., end_time: _Optional[int] = ..., cause: _Optional[str] = ...) -> None: ...

class Snapshot(_message.Message):
    __slots__ = ("site", "cluster", "time", "groups", "nodes")
    SITE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    site: str
    cluster: str
    time: int
    groups: _containers.RepeatedCompositeFieldContainer[GroupLoad]
    nodes: _containers.RepeatedCompositeFieldContainer[NodeGroup]
    def __init__(self, site: _Optional[str] = ..., cluster: _Optional[str] = ..., time: _Optional[int] = ..., groups: _Optional[_Iterable[_Union[GroupLoad, _Mapping]]] = ..., nodes: _Optional[_Iterable[_Union[NodeGroup, _Mapping]]] = ...) -> None: ...

class GroupLoad(_message.Message):
    __slots__ = ("account", "partition", "queued_jobs", "running_jobs", "queued_cpus", "running_cpus", "running_gpus")
    ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    QUEUED_JOBS_FIELD_NUMBER: _ClassVar[int]
    RUNNING_JOBS_FIELD_NUMBER: _ClassVar[int]
    QUEUED_CPUS_FIELD_NUMBER: _ClassVar[int]
    RUNNING_CPUS_FIELD_NUMBER: _ClassVar[int]
    RUNNING_GPUS_FIELD_NUMBER: _ClassVar[int]
    account: str
    partition: str
    queued_jobs: int
    running_jobs: int
    queued_cpus: int
    running_cpus: int
    running_gpus: int
    def __init__(self, account: _Optional[str] = ..., partition: _Optional[str] = ..., queued_jobs: _Optional[int] = ..., running_jobs: _Optional[int] = ..., queued_cpus: _Optional[int] = ..., running_cpus: _Optional[int] = ..., running_gpus: _Optional[int] = ...) -> None: ...

class NodeGroup(_message.Message):
    __slots__ = ("partition", "state", "owner", "shared", "nodes", "cpus", "allocated_cpus", "gpus", "memory_mib", "hosts")
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    CPUS_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_CPUS_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_MIB_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    partition: str
    state: str
    owner: str
    shared: bool
    nodes: int
    cpus: int
    allocated_cpus: int
    gpus: int
    memory_mib: int
    hosts: str
    def __init__(self, partition: _Optional[str] = ..., state: _Optional[str] = ..., owner: _Optional[str] = ..., shared: _Optional[bool] = ..., nodes: _Optional[int] = ..., cpus: _Optional[int] = ..., allocated_cpus: _Optional[int] = ..., gpus: _Optional[int] = ..., memory_mib: _Optional[int] = ..., hosts: _Optional[str] = ...) -> None: ...

class Associations(_message.Message):
    __slots__ = ("site", "cluster", "time", "accounts")
    SITE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    ACCOUNTS_FIELD_NUMBER: _ClassVar[int]
    site: str
    cluster: str
    time: int
    accounts: _containers.RepeatedCompositeFieldContainer[AccountUsers]
    def __init__(self, site: _Optional[str] = ..., cluster: _Optional[str] = ..., time: _Optional[int] = ..., accounts: _Optional[_Iterable[_Union[AccountUsers, _Mapping]]] = ...) -> None: ...

class AccountUsers(_message.Message):
    __slots__ = ("account", "logins")
    ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    LOGINS_FIELD_NUMBER: _ClassVar[int]
    account: str
    logins: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, account: _Optional[str] = ..., logins: _Optional[_Iterable[str]] = ...) -> None: ...
