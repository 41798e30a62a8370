from gridtally_probe.wire import admin_pb2 as _admin_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetInvoiceRequest(_message.Message):
    __slots__ = ("month", "by", "experiments", "groups", "projects", "users", "sites", "kinds", "categories")
    MONTH_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    USERS_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    KINDS_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    month: str
    by: _containers.RepeatedScalarFieldContainer[str]
    experiments: _containers.RepeatedScalarFieldContainer[str]
    groups: _containers.RepeatedScalarFieldContainer[str]
    projects: _containers.RepeatedScalarFieldContainer[str]
    users: _containers.RepeatedScalarFieldContainer[str]
    sites: _containers.RepeatedScalarFieldContainer[str]
    kinds: _containers.RepeatedScalarFieldContainer[str]
    categories: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, month: _Optional[str] = ..., by: _Optional[_Iterable[str]] = ..., experiments: _Optional[_Iterable[str]] = ..., groups: _Optional[_Iterable[str]] = ..., projects: _Optional[_Iterable[str]] = ..., users: _Optional[_Iterable[str]] = ..., sites: _Optional[_Iterable[str]] = ..., kinds: _Optional[_Iterable[str]] = ..., categories: _Optional[_Iterable[str]] = ...) -> None: ...

class GetInvoiceResponse(_message.Message):
    __slots__ = ("invoice",)
    INVOICE_FIELD_NUMBER: _ClassVar[int]
    invoice: Invoice
    def __init__(self, invoice: _Optional[_Union[Invoice, _Mapping]] = ...) -> None: ...

class Invoice(_message.Message):
    __slots__ = ("month", "by", "rows", "closing", "issuers")
    MONTH_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    CLOSING_FIELD_NUMBER: _ClassVar[int]
    ISSUERS_FIELD_NUMBER: _ClassVar[int]
    month: str
    by: _containers.RepeatedScalarFieldContainer[str]
    rows: _containers.RepeatedCompositeFieldContainer[InvoiceRow]
    closing: Closing
    issuers: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, month: _Optional[str] = ..., by: _Optional[_Iterable[str]] = ..., rows: _Optional[_Iterable[_Union[InvoiceRow, _Mapping]]] = ..., closing: _Optional[_Union[Closing, _Mapping]] = ..., issuers: _Optional[_Iterable[str]] = ...) -> None: ...

class InvoiceRow(_message.Message):
    __slots__ = ("keys", "unit", "charged_millis", "adjustment_millis", "refunded_millis", "amounts", "unpriced_millis")
    class AdjustmentMillisEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class AmountsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    KEYS_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    CHARGED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    ADJUSTMENT_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    AMOUNTS_FIELD_NUMBER: _ClassVar[int]
    UNPRICED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedScalarFieldContainer[str]
    unit: str
    charged_millis: int
    adjustment_millis: _containers.ScalarMap[str, int]
    refunded_millis: int
    amounts: _containers.ScalarMap[str, str]
    unpriced_millis: int
    def __init__(self, keys: _Optional[_Iterable[str]] = ..., unit: _Optional[str] = ..., charged_millis: _Optional[int] = ..., adjustment_millis: _Optional[_Mapping[str, int]] = ..., refunded_millis: _Optional[int] = ..., amounts: _Optional[_Mapping[str, str]] = ..., unpriced_millis: _Optional[int] = ...) -> None: ...

class Closing(_message.Message):
    __slots__ = ("journal_number", "time", "who", "overridden", "pushed_time", "push_fault")
    JOURNAL_NUMBER_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    WHO_FIELD_NUMBER: _ClassVar[int]
    OVERRIDDEN_FIELD_NUMBER: _ClassVar[int]
    PUSHED_TIME_FIELD_NUMBER: _ClassVar[int]
    PUSH_FAULT_FIELD_NUMBER: _ClassVar[int]
    journal_number: int
    time: int
    who: str
    overridden: _containers.RepeatedScalarFieldContainer[str]
    pushed_time: int
    push_fault: str
    def __init__(self, journal_number: _Optional[int] = ..., time: _Optional[int] = ..., who: _Optional[str] = ..., overridden: _Optional[_Iterable[str]] = ..., pushed_time: _Optional[int] = ..., push_fault: _Optional[str] = ...) -> None: ...

class CloseMonthRequest(_message.Message):
    __slots__ = ("decision", "month", "force", "idle_clusters")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    MONTH_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    IDLE_CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    month: str
    force: bool
    idle_clusters: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., month: _Optional[str] = ..., force: _Optional[bool] = ..., idle_clusters: _Optional[_Iterable[str]] = ...) -> None: ...

class CloseMonthResponse(_message.Message):
    __slots__ = ("outcome", "obstacles", "invoice")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    OBSTACLES_FIELD_NUMBER: _ClassVar[int]
    INVOICE_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    obstacles: _containers.RepeatedCompositeFieldContainer[Obstacle]
    invoice: Invoice
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ..., obstacles: _Optional[_Iterable[_Union[Obstacle, _Mapping]]] = ..., invoice: _Optional[_Union[Invoice, _Mapping]] = ...) -> None: ...

class Obstacle(_message.Message):
    __slots__ = ("cause", "remedy")
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    REMEDY_FIELD_NUMBER: _ClassVar[int]
    cause: str
    remedy: str
    def __init__(self, cause: _Optional[str] = ..., remedy: _Optional[str] = ...) -> None: ...

class NoteInvoicePushRequest(_message.Message):
    __slots__ = ("month",)
    MONTH_FIELD_NUMBER: _ClassVar[int]
    month: str
    def __init__(self, month: _Optional[str] = ...) -> None: ...

class NoteInvoicePushResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
