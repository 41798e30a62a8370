from gridtally_probe.wire import admin_pb2 as _admin_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AddMembersRequest(_message.Message):
    __slots__ = ("decision", "project", "logins", "role", "from_date", "to_date")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    LOGINS_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    TO_DATE_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    project: str
    logins: _containers.RepeatedScalarFieldContainer[str]
    role: str
    from_date: str
    to_date: str
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., project: _Optional[str] = ..., logins: _Optional[_Iterable[str]] = ..., role: _Optional[str] = ..., from_date: _Optional[str] = ..., to_date: _Optional[str] = ...) -> None: ...

class AddMembersResponse(_message.Message):
    __slots__ = ("outcome", "warnings")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class RemoveMembersRequest(_message.Message):
    __slots__ = ("decision", "project", "logins", "from_date")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    LOGINS_FIELD_NUMBER: _ClassVar[int]
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    project: str
    logins: _containers.RepeatedScalarFieldContainer[str]
    from_date: str
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., project: _Optional[str] = ..., logins: _Optional[_Iterable[str]] = ..., from_date: _Optional[str] = ...) -> None: ...

class RemoveMembersResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ...) -> None: ...

class ListMembersRequest(_message.Message):
    __slots__ = ("project",)
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    project: str
    def __init__(self, project: _Optional[str] = ...) -> None: ...

class ListMembersResponse(_message.Message):
    __slots__ = ("members",)
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    members: _containers.RepeatedCompositeFieldContainer[Member]
    def __init__(self, members: _Optional[_Iterable[_Union[Member, _Mapping]]] = ...) -> None: ...

class Member(_message.Message):
    __slots__ = ("login", "name", "role", "from_date", "to_date", "caps")
    class CapsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    TO_DATE_FIELD_NUMBER: _ClassVar[int]
    CAPS_FIELD_NUMBER: _ClassVar[int]
    login: str
    name: str
    role: str
    from_date: str
    to_date: str
    caps: _containers.ScalarMap[str, str]
    def __init__(self, login: _Optional[str] = ..., name: _Optional[str] = ..., role: _Optional[str] = ..., from_date: _Optional[str] = ..., to_date: _Optional[str] = ..., caps: _Optional[_Mapping[str, str]] = ...) -> None: ...
