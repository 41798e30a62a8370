from gridtally_probe.wire import admin_pb2 as _admin_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RequestTerms(_message.Message):
    __slots__ = ("hours", "until", "percent")
    HOURS_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    PERCENT_FIELD_NUMBER: _ClassVar[int]
    hours: str
    until: str
    percent: str
    def __init__(self, hours: _Optional[str] = ..., until: _Optional[str] = ..., percent: _Optional[str] = ...) -> None: ...

class MakeRequestRequest(_message.Message):
    __slots__ = ("decision", "kind", "project", "category", "job_id", "terms")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    kind: str
    project: str
    category: str
    job_id: str
    terms: RequestTerms
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., kind: _Optional[str] = ..., project: _Optional[str] = ..., category: _Optional[str] = ..., job_id: _Optional[str] = ..., terms: _Optional[_Union[RequestTerms, _Mapping]] = ...) -> None: ...

class MakeRequestResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ...) -> None: ...

class WithdrawRequestRequest(_message.Message):
    __slots__ = ("decision", "number")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    number: int
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., number: _Optional[int] = ...) -> None: ...

class WithdrawRequestResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ...) -> None: ...

class ApproveRequestRequest(_message.Message):
    __slots__ = ("decision", "number", "terms")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    number: int
    terms: RequestTerms
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., number: _Optional[int] = ..., terms: _Optional[_Union[RequestTerms, _Mapping]] = ...) -> None: ...

class ApproveRequestResponse(_message.Message):
    __slots__ = ("outcome", "effects")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    EFFECTS_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    effects: _containers.RepeatedCompositeFieldContainer[RequestEffect]
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ..., effects: _Optional[_Iterable[_Union[RequestEffect, _Mapping]]] = ...) -> None: ...

class DeclineRequestRequest(_message.Message):
    __slots__ = ("decision", "number")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    number: int
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., number: _Optional[int] = ...) -> None: ...

class DeclineRequestResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ...) -> None: ...

class ListRequestsRequest(_message.Message):
    __slots__ = ("projects", "states", "number", "page_size", "page_token", "without_effects")
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_EFFECTS_FIELD_NUMBER: _ClassVar[int]
    projects: _containers.RepeatedScalarFieldContainer[str]
    states: _containers.RepeatedScalarFieldContainer[str]
    number: int
    page_size: int
    page_token: str
    without_effects: bool
    def __init__(self, projects: _Optional[_Iterable[str]] = ..., states: _Optional[_Iterable[str]] = ..., number: _Optional[int] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., without_effects: _Optional[bool] = ...) -> None: ...

class ListRequestsResponse(_message.Message):
    __slots__ = ("requests", "next_page_token", "total")
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[ProjectRequest]
    next_page_token: str
    total: int
    def __init__(self, requests: _Optional[_Iterable[_Union[ProjectRequest, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., total: _Optional[int] = ...) -> None: ...

class ProjectRequest(_message.Message):
    __slots__ = ("number", "time", "who", "project", "kind", "summary", "reason", "state", "category", "terms", "job_id", "run_keys", "answer", "effects", "note")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    WHO_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_KEYS_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    EFFECTS_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    number: int
    time: int
    who: str
    project: str
    kind: str
    summary: str
    reason: str
    state: str
    category: str
    terms: RequestTerms
    job_id: str
    run_keys: _containers.RepeatedScalarFieldContainer[str]
    answer: _admin_pb2.JournalEntry
    effects: _containers.RepeatedCompositeFieldContainer[RequestEffect]
    note: str
    def __init__(self, number: _Optional[int] = ..., time: _Optional[int] = ..., who: _Optional[str] = ..., project: _Optional[str] = ..., kind: _Optional[str] = ..., summary: _Optional[str] = ..., reason: _Optional[str] = ..., state: _Optional[str] = ..., category: _Optional[str] = ..., terms: _Optional[_Union[RequestTerms, _Mapping]] = ..., job_id: _Optional[str] = ..., run_keys: _Optional[_Iterable[str]] = ..., answer: _Optional[_Union[_admin_pb2.JournalEntry, _Mapping]] = ..., effects: _Optional[_Iterable[_Union[RequestEffect, _Mapping]]] = ..., note: _Optional[str] = ...) -> None: ...

class RequestEffect(_message.Message):
    __slots__ = ("category", "unit", "millis", "amounts", "balance_date", "before_millis", "after_millis")
    class AmountsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    MILLIS_FIELD_NUMBER: _ClassVar[int]
    AMOUNTS_FIELD_NUMBER: _ClassVar[int]
    BALANCE_DATE_FIELD_NUMBER: _ClassVar[int]
    BEFORE_MILLIS_FIELD_NUMBER: _ClassVar[int]
    AFTER_MILLIS_FIELD_NUMBER: _ClassVar[int]
    category: str
    unit: str
    millis: int
    amounts: _containers.ScalarMap[str, str]
    balance_date: str
    before_millis: int
    after_millis: int
    def __init__(self, category: _Optional[str] = ..., unit: _Optional[str] = ..., millis: _Optional[int] = ..., amounts: _Optional[_Mapping[str, str]] = ..., balance_date: _Optional[str] = ..., before_millis: _Optional[int] = ..., after_millis: _Optional[int] = ...) -> None: ...
