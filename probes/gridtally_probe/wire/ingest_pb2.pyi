from gridtally_probe.wire import usage_pb2 as _usage_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SubmitRequest(_message.Message):
    __slots__ = ("batch", "dry_run")
    BATCH_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    batch: _usage_pb2.UsageBatch
    dry_run: bool
    def __init__(self, batch: _Optional[_Union[_usage_pb2.UsageBatch, _Mapping]] = ..., dry_run: _Optional[bool] = ...) -> None: ...

class SubmitResponse(_message.Message):
    __slots__ = ("rehearsal",)
    REHEARSAL_FIELD_NUMBER: _ClassVar[int]
    rehearsal: Receipt
    def __init__(self, rehearsal: _Optional[_Union[Receipt, _Mapping]] = ...) -> None: ...

class CompareRequest(_message.Message):
    __slots__ = ("records",)
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedCompositeFieldContainer[_usage_pb2.UsageRecord]
    def __init__(self, records: _Optional[_Iterable[_Union[_usage_pb2.UsageRecord, _Mapping]]] = ...) -> None: ...

class CompareResponse(_message.Message):
    __slots__ = ("differences",)
    DIFFERENCES_FIELD_NUMBER: _ClassVar[int]
    differences: _containers.RepeatedCompositeFieldContainer[Difference]
    def __init__(self, differences: _Optional[_Iterable[_Union[Difference, _Mapping]]] = ...) -> None: ...

class Difference(_message.Message):
    __slots__ = ("index", "missing", "detail")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    index: int
    missing: bool
    detail: str
    def __init__(self, index: _Optional[int] = ..., missing: _Optional[bool] = ..., detail: _Optional[str] = ...) -> None: ...

class FindTwinsRequest(_message.Message):
    __slots__ = ("records", "table")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedCompositeFieldContainer[_usage_pb2.UsageRecord]
    table: _usage_pb2.RecordTable
    def __init__(self, records: _Optional[_Iterable[_Union[_usage_pb2.UsageRecord, _Mapping]]] = ..., table: _Optional[_Union[_usage_pb2.RecordTable, _Mapping]] = ...) -> None: ...

class FindTwinsResponse(_message.Message):
    __slots__ = ("twins", "example", "holds_no_runs")
    TWINS_FIELD_NUMBER: _ClassVar[int]
    EXAMPLE_FIELD_NUMBER: _ClassVar[int]
    HOLDS_NO_RUNS_FIELD_NUMBER: _ClassVar[int]
    twins: int
    example: str
    holds_no_runs: bool
    def __init__(self, twins: _Optional[int] = ..., example: _Optional[str] = ..., holds_no_runs: _Optional[bool] = ...) -> None: ...

class GetReceiptsRequest(_message.Message):
    __slots__ = ("import_id", "numbers")
    IMPORT_ID_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    import_id: int
    numbers: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, import_id: _Optional[int] = ..., numbers: _Optional[_Iterable[int]] = ...) -> None: ...

class GetReceiptsResponse(_message.Message):
    __slots__ = ("receipts",)
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    receipts: _containers.RepeatedCompositeFieldContainer[Receipt]
    def __init__(self, receipts: _Optional[_Iterable[_Union[Receipt, _Mapping]]] = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ("number", "accepted", "repeated", "set_aside", "flagged", "reasons", "corrected", "corrections")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    REPEATED_FIELD_NUMBER: _ClassVar[int]
    SET_ASIDE_FIELD_NUMBER: _ClassVar[int]
    FLAGGED_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    CORRECTED_FIELD_NUMBER: _ClassVar[int]
    CORRECTIONS_FIELD_NUMBER: _ClassVar[int]
    number: int
    accepted: int
    repeated: int
    set_aside: int
    flagged: int
    reasons: _containers.RepeatedScalarFieldContainer[str]
    corrected: int
    corrections: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, number: _Optional[int] = ..., accepted: _Optional[int] = ..., repeated: _Optional[int] = ..., set_aside: _Optional[int] = ..., flagged: _Optional[int] = ..., reasons: _Optional[_Iterable[str]] = ..., corrected: _Optional[int] = ..., corrections: _Optional[_Iterable[str]] = ...) -> None: ...
