from gridtally_probe.wire import admin_pb2 as _admin_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RegistryTable(_message.Message):
    __slots__ = ("kind", "name", "columns", "rows")
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    kind: str
    name: str
    columns: _containers.RepeatedScalarFieldContainer[str]
    rows: _containers.RepeatedCompositeFieldContainer[RegistryRow]
    def __init__(self, kind: _Optional[str] = ..., name: _Optional[str] = ..., columns: _Optional[_Iterable[str]] = ..., rows: _Optional[_Iterable[_Union[RegistryRow, _Mapping]]] = ...) -> None: ...

class RegistryRow(_message.Message):
    __slots__ = ("cells", "line")
    CELLS_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    cells: _containers.RepeatedScalarFieldContainer[str]
    line: int
    def __init__(self, cells: _Optional[_Iterable[str]] = ..., line: _Optional[int] = ...) -> None: ...

class LoadRegistryRequest(_message.Message):
    __slots__ = ("decision", "source", "tables", "keep_others", "max_loss_percent", "force")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TABLES_FIELD_NUMBER: _ClassVar[int]
    KEEP_OTHERS_FIELD_NUMBER: _ClassVar[int]
    MAX_LOSS_PERCENT_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    source: str
    tables: _containers.RepeatedCompositeFieldContainer[RegistryTable]
    keep_others: bool
    max_loss_percent: int
    force: bool
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., source: _Optional[str] = ..., tables: _Optional[_Iterable[_Union[RegistryTable, _Mapping]]] = ..., keep_others: _Optional[bool] = ..., max_loss_percent: _Optional[int] = ..., force: _Optional[bool] = ...) -> None: ...

class LoadRegistryResponse(_message.Message):
    __slots__ = ("outcome", "changes", "warnings")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    changes: _containers.RepeatedCompositeFieldContainer[RegistryChange]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ..., changes: _Optional[_Iterable[_Union[RegistryChange, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class RegistryChange(_message.Message):
    __slots__ = ("kind", "added", "removed")
    KIND_FIELD_NUMBER: _ClassVar[int]
    ADDED_FIELD_NUMBER: _ClassVar[int]
    REMOVED_FIELD_NUMBER: _ClassVar[int]
    kind: str
    added: int
    removed: int
    def __init__(self, kind: _Optional[str] = ..., added: _Optional[int] = ..., removed: _Optional[int] = ...) -> None: ...

class DescribeProjectsRequest(_message.Message):
    __slots__ = ("decision", "source", "table")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    source: str
    table: RegistryTable
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., source: _Optional[str] = ..., table: _Optional[_Union[RegistryTable, _Mapping]] = ...) -> None: ...

class DescribeProjectsResponse(_message.Message):
    __slots__ = ("outcome", "warnings")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class DropRegistryRequest(_message.Message):
    __slots__ = ("decision", "source")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    source: str
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., source: _Optional[str] = ...) -> None: ...

class DropRegistryResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ...) -> None: ...

class ShowRegistryRequest(_message.Message):
    __slots__ = ("kind", "source", "page_size", "page_token")
    KIND_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    kind: str
    source: str
    page_size: int
    page_token: str
    def __init__(self, kind: _Optional[str] = ..., source: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ShowRegistryResponse(_message.Message):
    __slots__ = ("table", "next_page_token")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    table: RegistryTable
    next_page_token: str
    def __init__(self, table: _Optional[_Union[RegistryTable, _Mapping]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
