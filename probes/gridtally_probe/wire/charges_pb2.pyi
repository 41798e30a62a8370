from gridtally_probe.wire import usage_pb2 as _usage_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ChargeBatch(_message.Message):
    __slots__ = ("format_version", "runs", "rejects", "heartbeat", "snapshot", "import_id", "number", "associations")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    REJECTS_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    IMPORT_ID_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    ASSOCIATIONS_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    runs: _containers.RepeatedCompositeFieldContainer[Run]
    rejects: _containers.RepeatedCompositeFieldContainer[_usage_pb2.Reject]
    heartbeat: _usage_pb2.Heartbeat
    snapshot: _usage_pb2.Snapshot
    import_id: int
    number: int
    associations: _usage_pb2.Associations
    def __init__(self, format_version: _Optional[int] = ..., runs: _Optional[_Iterable[_Union[Run, _Mapping]]] = ..., rejects: _Optional[_Iterable[_Union[_usage_pb2.Reject, _Mapping]]] = ..., heartbeat: _Optional[_Union[_usage_pb2.Heartbeat, _Mapping]] = ..., snapshot: _Optional[_Union[_usage_pb2.Snapshot, _Mapping]] = ..., import_id: _Optional[int] = ..., number: _Optional[int] = ..., associations: _Optional[_Union[_usage_pb2.Associations, _Mapping]] = ...) -> None: ...

class Run(_message.Message):
    __slots__ = ("record", "price", "journal_number", "left", "imports", "reports", "import_number", "other_keys", "joined_to", "today")
    RECORD_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    JOURNAL_NUMBER_FIELD_NUMBER: _ClassVar[int]
    LEFT_FIELD_NUMBER: _ClassVar[int]
    IMPORTS_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    IMPORT_NUMBER_FIELD_NUMBER: _ClassVar[int]
    OTHER_KEYS_FIELD_NUMBER: _ClassVar[int]
    JOINED_TO_FIELD_NUMBER: _ClassVar[int]
    TODAY_FIELD_NUMBER: _ClassVar[int]
    record: _usage_pb2.UsageRecord
    price: Price
    journal_number: int
    left: _containers.RepeatedCompositeFieldContainer[ProjectDay]
    imports: _containers.RepeatedScalarFieldContainer[int]
    reports: _containers.RepeatedCompositeFieldContainer[Report]
    import_number: int
    other_keys: _containers.RepeatedScalarFieldContainer[str]
    joined_to: str
    today: int
    def __init__(self, record: _Optional[_Union[_usage_pb2.UsageRecord, _Mapping]] = ..., price: _Optional[_Union[Price, _Mapping]] = ..., journal_number: _Optional[int] = ..., left: _Optional[_Iterable[_Union[ProjectDay, _Mapping]]] = ..., imports: _Optional[_Iterable[int]] = ..., reports: _Optional[_Iterable[_Union[Report, _Mapping]]] = ..., import_number: _Optional[int] = ..., other_keys: _Optional[_Iterable[str]] = ..., joined_to: _Optional[str] = ..., today: _Optional[int] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("record", "import_id", "import_number")
    RECORD_FIELD_NUMBER: _ClassVar[int]
    IMPORT_ID_FIELD_NUMBER: _ClassVar[int]
    IMPORT_NUMBER_FIELD_NUMBER: _ClassVar[int]
    record: _usage_pb2.UsageRecord
    import_id: int
    import_number: int
    def __init__(self, record: _Optional[_Union[_usage_pb2.UsageRecord, _Mapping]] = ..., import_id: _Optional[int] = ..., import_number: _Optional[int] = ...) -> None: ...

class Price(_message.Message):
    __slots__ = ("project", "kind", "first_day", "last_day", "slices", "flags", "set_aside", "void", "node_share", "watts_per_cpu")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    FIRST_DAY_FIELD_NUMBER: _ClassVar[int]
    LAST_DAY_FIELD_NUMBER: _ClassVar[int]
    SLICES_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    SET_ASIDE_FIELD_NUMBER: _ClassVar[int]
    VOID_FIELD_NUMBER: _ClassVar[int]
    NODE_SHARE_FIELD_NUMBER: _ClassVar[int]
    WATTS_PER_CPU_FIELD_NUMBER: _ClassVar[int]
    project: str
    kind: str
    first_day: int
    last_day: int
    slices: _containers.RepeatedCompositeFieldContainer[Slice]
    flags: _containers.RepeatedScalarFieldContainer[str]
    set_aside: str
    void: bool
    node_share: float
    watts_per_cpu: float
    def __init__(self, project: _Optional[str] = ..., kind: _Optional[str] = ..., first_day: _Optional[int] = ..., last_day: _Optional[int] = ..., slices: _Optional[_Iterable[_Union[Slice, _Mapping]]] = ..., flags: _Optional[_Iterable[str]] = ..., set_aside: _Optional[str] = ..., void: _Optional[bool] = ..., node_share: _Optional[float] = ..., watts_per_cpu: _Optional[float] = ...) -> None: ...

class Slice(_message.Message):
    __slots__ = ("day", "category", "owner", "secondary", "runs", "cpu_seconds", "gpu_seconds", "charged_millis", "refunded_millis", "held_millis")
    DAY_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    SECONDARY_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    GPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CHARGED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    HELD_MILLIS_FIELD_NUMBER: _ClassVar[int]
    day: int
    category: str
    owner: str
    secondary: bool
    runs: int
    cpu_seconds: int
    gpu_seconds: int
    charged_millis: int
    refunded_millis: int
    held_millis: int
    def __init__(self, day: _Optional[int] = ..., category: _Optional[str] = ..., owner: _Optional[str] = ..., secondary: _Optional[bool] = ..., runs: _Optional[int] = ..., cpu_seconds: _Optional[int] = ..., gpu_seconds: _Optional[int] = ..., charged_millis: _Optional[int] = ..., refunded_millis: _Optional[int] = ..., held_millis: _Optional[int] = ...) -> None: ...

class ProjectDay(_message.Message):
    __slots__ = ("project", "day")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    DAY_FIELD_NUMBER: _ClassVar[int]
    project: str
    day: int
    def __init__(self, project: _Optional[str] = ..., day: _Optional[int] = ...) -> None: ...
