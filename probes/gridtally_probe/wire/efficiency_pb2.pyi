from gridtally_probe.wire import query_pb2 as _query_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetEfficiencyRequest(_message.Message):
    __slots__ = ("selection", "filters", "by", "sort", "limit", "federated")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    SORT_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    FEDERATED_FIELD_NUMBER: _ClassVar[int]
    selection: _query_pb2.Selection
    filters: _containers.RepeatedCompositeFieldContainer[_query_pb2.Filter]
    by: _containers.RepeatedScalarFieldContainer[str]
    sort: str
    limit: int
    federated: bool
    def __init__(self, selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., filters: _Optional[_Iterable[_Union[_query_pb2.Filter, _Mapping]]] = ..., by: _Optional[_Iterable[str]] = ..., sort: _Optional[str] = ..., limit: _Optional[int] = ..., federated: _Optional[bool] = ...) -> None: ...

class GetEfficiencyResponse(_message.Message):
    __slots__ = ("keys", "figures", "rows", "warnings", "has_more", "coverage")
    KEYS_FIELD_NUMBER: _ClassVar[int]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    HAS_MORE_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedScalarFieldContainer[str]
    figures: _containers.RepeatedScalarFieldContainer[str]
    rows: _containers.RepeatedCompositeFieldContainer[_query_pb2.UsageRow]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    has_more: bool
    coverage: _query_pb2.Coverage
    def __init__(self, keys: _Optional[_Iterable[str]] = ..., figures: _Optional[_Iterable[str]] = ..., rows: _Optional[_Iterable[_Union[_query_pb2.UsageRow, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., has_more: _Optional[bool] = ..., coverage: _Optional[_Union[_query_pb2.Coverage, _Mapping]] = ...) -> None: ...

class RaiseDigestsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RaiseDigestsResponse(_message.Message):
    __slots__ = ("alert_ids",)
    ALERT_IDS_FIELD_NUMBER: _ClassVar[int]
    alert_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, alert_ids: _Optional[_Iterable[str]] = ...) -> None: ...
