from gridtally_probe.wire import admin_pb2 as _admin_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ExportPersonRequest(_message.Message):
    __slots__ = ("login", "page_token")
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    login: str
    page_token: str
    def __init__(self, login: _Optional[str] = ..., page_token: _Optional[str] = ...) -> None: ...

class ExportPersonResponse(_message.Message):
    __slots__ = ("items", "next_page_token")
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[PersonalItem]
    next_page_token: str
    def __init__(self, items: _Optional[_Iterable[_Union[PersonalItem, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class PersonalItem(_message.Message):
    __slots__ = ("kind", "content_json")
    KIND_FIELD_NUMBER: _ClassVar[int]
    CONTENT_JSON_FIELD_NUMBER: _ClassVar[int]
    kind: str
    content_json: str
    def __init__(self, kind: _Optional[str] = ..., content_json: _Optional[str] = ...) -> None: ...

class ErasePersonRequest(_message.Message):
    __slots__ = ("decision", "login")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    login: str
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., login: _Optional[str] = ...) -> None: ...

class ErasePersonResponse(_message.Message):
    __slots__ = ("outcome", "done", "runs")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    done: bool
    runs: int
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ..., done: _Optional[bool] = ..., runs: _Optional[int] = ...) -> None: ...

class AdmitPersonRequest(_message.Message):
    __slots__ = ("decision", "login")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    login: str
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., login: _Optional[str] = ...) -> None: ...

class AdmitPersonResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ...) -> None: ...
