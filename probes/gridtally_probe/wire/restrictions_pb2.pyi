from gridtally_probe.wire import admin_pb2 as _admin_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SuspendProjectRequest(_message.Message):
    __slots__ = ("project", "undo", "decision")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    UNDO_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    project: str
    undo: bool
    decision: _admin_pb2.Decision
    def __init__(self, project: _Optional[str] = ..., undo: _Optional[bool] = ..., decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ...) -> None: ...

class SuspendProjectResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ...) -> None: ...

class CapMemberRequest(_message.Message):
    __slots__ = ("project", "login", "category", "percent", "hours", "decision")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    PERCENT_FIELD_NUMBER: _ClassVar[int]
    HOURS_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    project: str
    login: str
    category: str
    percent: str
    hours: str
    decision: _admin_pb2.Decision
    def __init__(self, project: _Optional[str] = ..., login: _Optional[str] = ..., category: _Optional[str] = ..., percent: _Optional[str] = ..., hours: _Optional[str] = ..., decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ...) -> None: ...

class CapMemberResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ...) -> None: ...
