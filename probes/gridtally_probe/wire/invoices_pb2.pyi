from gridtally_probe.wire import admin_pb2 as _admin_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetInvoiceRequest(_message.Message):
    __slots__ = ("month", "by", "experiments", "groups", "projects", "users", "sites", "kinds", "categories", "customers")
    MONTH_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    USERS_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    KINDS_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    CUSTOMERS_FIELD_NUMBER: _ClassVar[int]
    month: str
    by: _containers.RepeatedScalarFieldContainer[str]
    experiments: _containers.RepeatedScalarFieldContainer[str]
    groups: _containers.RepeatedScalarFieldContainer[str]
    projects: _containers.RepeatedScalarFieldContainer[str]
    users: _containers.RepeatedScalarFieldContainer[str]
    sites: _containers.RepeatedScalarFieldContainer[str]
    kinds: _containers.RepeatedScalarFieldContainer[str]
    categories: _containers.RepeatedScalarFieldContainer[str]
    customers: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, month: _Optional[str] = ..., by: _Optional[_Iterable[str]] = ..., experiments: _Optional[_Iterable[str]] = ..., groups: _Optional[_Iterable[str]] = ..., projects: _Optional[_Iterable[str]] = ..., users: _Optional[_Iterable[str]] = ..., sites: _Optional[_Iterable[str]] = ..., kinds: _Optional[_Iterable[str]] = ..., categories: _Optional[_Iterable[str]] = ..., customers: _Optional[_Iterable[str]] = ...) -> None: ...

class GetInvoiceResponse(_message.Message):
    __slots__ = ("invoice",)
    INVOICE_FIELD_NUMBER: _ClassVar[int]
    invoice: Invoice
    def __init__(self, invoice: _Optional[_Union[Invoice, _Mapping]] = ...) -> None: ...

class Invoice(_message.Message):
    __slots__ = ("month", "by", "rows", "closing", "issuers", "open_months")
    MONTH_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    CLOSING_FIELD_NUMBER: _ClassVar[int]
    ISSUERS_FIELD_NUMBER: _ClassVar[int]
    OPEN_MONTHS_FIELD_NUMBER: _ClassVar[int]
    month: str
    by: _containers.RepeatedScalarFieldContainer[str]
    rows: _containers.RepeatedCompositeFieldContainer[InvoiceRow]
    closing: Closing
    issuers: _containers.RepeatedScalarFieldContainer[str]
    open_months: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, month: _Optional[str] = ..., by: _Optional[_Iterable[str]] = ..., rows: _Optional[_Iterable[_Union[InvoiceRow, _Mapping]]] = ..., closing: _Optional[_Union[Closing, _Mapping]] = ..., issuers: _Optional[_Iterable[str]] = ..., open_months: _Optional[_Iterable[str]] = ...) -> None: ...

class InvoiceRow(_message.Message):
    __slots__ = ("keys", "unit", "charged_millis", "adjustment_millis", "refunded_millis", "amounts", "unpriced_millis", "price_corrections")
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
    class PriceCorrectionsEntry(_message.Message):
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
    PRICE_CORRECTIONS_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedScalarFieldContainer[str]
    unit: str
    charged_millis: int
    adjustment_millis: _containers.ScalarMap[str, int]
    refunded_millis: int
    amounts: _containers.ScalarMap[str, str]
    unpriced_millis: int
    price_corrections: _containers.ScalarMap[str, str]
    def __init__(self, keys: _Optional[_Iterable[str]] = ..., unit: _Optional[str] = ..., charged_millis: _Optional[int] = ..., adjustment_millis: _Optional[_Mapping[str, int]] = ..., refunded_millis: _Optional[int] = ..., amounts: _Optional[_Mapping[str, str]] = ..., unpriced_millis: _Optional[int] = ..., price_corrections: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Closing(_message.Message):
    __slots__ = ("journal_number", "time", "who", "overridden", "pushed_time", "push_fault", "months")
    JOURNAL_NUMBER_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    WHO_FIELD_NUMBER: _ClassVar[int]
    OVERRIDDEN_FIELD_NUMBER: _ClassVar[int]
    PUSHED_TIME_FIELD_NUMBER: _ClassVar[int]
    PUSH_FAULT_FIELD_NUMBER: _ClassVar[int]
    MONTHS_FIELD_NUMBER: _ClassVar[int]
    journal_number: int
    time: int
    who: str
    overridden: _containers.RepeatedScalarFieldContainer[str]
    pushed_time: int
    push_fault: str
    months: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, journal_number: _Optional[int] = ..., time: _Optional[int] = ..., who: _Optional[str] = ..., overridden: _Optional[_Iterable[str]] = ..., pushed_time: _Optional[int] = ..., push_fault: _Optional[str] = ..., months: _Optional[_Iterable[str]] = ...) -> None: ...

class ListCustomerInvoicesRequest(_message.Message):
    __slots__ = ("period", "projects", "customers", "numbers", "with_pdf", "page_size", "page_token", "with_corrections")
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    CUSTOMERS_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    WITH_PDF_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    WITH_CORRECTIONS_FIELD_NUMBER: _ClassVar[int]
    period: str
    projects: _containers.RepeatedScalarFieldContainer[str]
    customers: _containers.RepeatedScalarFieldContainer[str]
    numbers: _containers.RepeatedScalarFieldContainer[str]
    with_pdf: bool
    page_size: int
    page_token: str
    with_corrections: bool
    def __init__(self, period: _Optional[str] = ..., projects: _Optional[_Iterable[str]] = ..., customers: _Optional[_Iterable[str]] = ..., numbers: _Optional[_Iterable[str]] = ..., with_pdf: _Optional[bool] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., with_corrections: _Optional[bool] = ...) -> None: ...

class ListCustomerInvoicesResponse(_message.Message):
    __slots__ = ("invoices", "next_page_token")
    INVOICES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    invoices: _containers.RepeatedCompositeFieldContainer[CustomerInvoice]
    next_page_token: str
    def __init__(self, invoices: _Optional[_Iterable[_Union[CustomerInvoice, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class CustomerInvoice(_message.Message):
    __slots__ = ("number", "title", "site", "customer", "period", "issued_on", "due_on", "issuer", "addressee", "cost_centre", "reference", "terms", "currency", "sections", "net", "taxes", "tax", "total", "unpriced_millis", "pdf", "pdf_fault")
    class UnpricedMillisEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    CUSTOMER_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    ISSUED_ON_FIELD_NUMBER: _ClassVar[int]
    DUE_ON_FIELD_NUMBER: _ClassVar[int]
    ISSUER_FIELD_NUMBER: _ClassVar[int]
    ADDRESSEE_FIELD_NUMBER: _ClassVar[int]
    COST_CENTRE_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    CURRENCY_FIELD_NUMBER: _ClassVar[int]
    SECTIONS_FIELD_NUMBER: _ClassVar[int]
    NET_FIELD_NUMBER: _ClassVar[int]
    TAXES_FIELD_NUMBER: _ClassVar[int]
    TAX_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    UNPRICED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    PDF_FIELD_NUMBER: _ClassVar[int]
    PDF_FAULT_FIELD_NUMBER: _ClassVar[int]
    number: str
    title: str
    site: str
    customer: str
    period: str
    issued_on: str
    due_on: str
    issuer: Party
    addressee: Party
    cost_centre: str
    reference: str
    terms: str
    currency: str
    sections: _containers.RepeatedCompositeFieldContainer[InvoiceSection]
    net: str
    taxes: _containers.RepeatedCompositeFieldContainer[Tax]
    tax: str
    total: str
    unpriced_millis: _containers.ScalarMap[str, int]
    pdf: bytes
    pdf_fault: str
    def __init__(self, number: _Optional[str] = ..., title: _Optional[str] = ..., site: _Optional[str] = ..., customer: _Optional[str] = ..., period: _Optional[str] = ..., issued_on: _Optional[str] = ..., due_on: _Optional[str] = ..., issuer: _Optional[_Union[Party, _Mapping]] = ..., addressee: _Optional[_Union[Party, _Mapping]] = ..., cost_centre: _Optional[str] = ..., reference: _Optional[str] = ..., terms: _Optional[str] = ..., currency: _Optional[str] = ..., sections: _Optional[_Iterable[_Union[InvoiceSection, _Mapping]]] = ..., net: _Optional[str] = ..., taxes: _Optional[_Iterable[_Union[Tax, _Mapping]]] = ..., tax: _Optional[str] = ..., total: _Optional[str] = ..., unpriced_millis: _Optional[_Mapping[str, int]] = ..., pdf: _Optional[bytes] = ..., pdf_fault: _Optional[str] = ...) -> None: ...

class Party(_message.Message):
    __slots__ = ("name", "address", "tax_id")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    TAX_ID_FIELD_NUMBER: _ClassVar[int]
    name: str
    address: str
    tax_id: str
    def __init__(self, name: _Optional[str] = ..., address: _Optional[str] = ..., tax_id: _Optional[str] = ...) -> None: ...

class InvoiceSection(_message.Message):
    __slots__ = ("title", "corrects", "lines", "amount", "month")
    TITLE_FIELD_NUMBER: _ClassVar[int]
    CORRECTS_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    AMOUNT_FIELD_NUMBER: _ClassVar[int]
    MONTH_FIELD_NUMBER: _ClassVar[int]
    title: str
    corrects: str
    lines: _containers.RepeatedCompositeFieldContainer[CustomerLine]
    amount: str
    month: str
    def __init__(self, title: _Optional[str] = ..., corrects: _Optional[str] = ..., lines: _Optional[_Iterable[_Union[CustomerLine, _Mapping]]] = ..., amount: _Optional[str] = ..., month: _Optional[str] = ...) -> None: ...

class CustomerLine(_message.Message):
    __slots__ = ("project", "category", "cost_centre", "description", "unit", "charged_millis", "refunded_millis", "price", "amount")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    COST_CENTRE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    CHARGED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    REFUNDED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    AMOUNT_FIELD_NUMBER: _ClassVar[int]
    project: str
    category: str
    cost_centre: str
    description: str
    unit: str
    charged_millis: int
    refunded_millis: int
    price: str
    amount: str
    def __init__(self, project: _Optional[str] = ..., category: _Optional[str] = ..., cost_centre: _Optional[str] = ..., description: _Optional[str] = ..., unit: _Optional[str] = ..., charged_millis: _Optional[int] = ..., refunded_millis: _Optional[int] = ..., price: _Optional[str] = ..., amount: _Optional[str] = ...) -> None: ...

class Tax(_message.Message):
    __slots__ = ("name", "percent", "base", "amount")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PERCENT_FIELD_NUMBER: _ClassVar[int]
    BASE_FIELD_NUMBER: _ClassVar[int]
    AMOUNT_FIELD_NUMBER: _ClassVar[int]
    name: str
    percent: str
    base: str
    amount: str
    def __init__(self, name: _Optional[str] = ..., percent: _Optional[str] = ..., base: _Optional[str] = ..., amount: _Optional[str] = ...) -> None: ...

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

class AddManualChargeRequest(_message.Message):
    __slots__ = ("decision", "project", "site", "category", "hours", "amount", "is_credit", "on")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    HOURS_FIELD_NUMBER: _ClassVar[int]
    AMOUNT_FIELD_NUMBER: _ClassVar[int]
    IS_CREDIT_FIELD_NUMBER: _ClassVar[int]
    ON_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    project: str
    site: str
    category: str
    hours: str
    amount: str
    is_credit: bool
    on: str
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., project: _Optional[str] = ..., site: _Optional[str] = ..., category: _Optional[str] = ..., hours: _Optional[str] = ..., amount: _Optional[str] = ..., is_credit: _Optional[bool] = ..., on: _Optional[str] = ...) -> None: ...

class AddManualChargeResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ...) -> None: ...

class CorrectPricesRequest(_message.Message):
    __slots__ = ("decision", "period", "site", "category")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    decision: _admin_pb2.Decision
    period: str
    site: str
    category: str
    def __init__(self, decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ..., period: _Optional[str] = ..., site: _Optional[str] = ..., category: _Optional[str] = ...) -> None: ...

class CorrectPricesResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: _admin_pb2.Outcome
    def __init__(self, outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ...) -> None: ...
