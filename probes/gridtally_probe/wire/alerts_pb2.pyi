from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class Alert(_message.Message):
    __slots__ = ("id", "kind", "project", "category", "threshold", "date", "raised_time", "message", "site", "quiet", "basis", "rearmed", "format_version", "outdated", "exhaustion_date")
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    DATE_FIELD_NUMBER: _ClassVar[int]
    RAISED_TIME_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    QUIET_FIELD_NUMBER: _ClassVar[int]
    BASIS_FIELD_NUMBER: _ClassVar[int]
    REARMED_FIELD_NUMBER: _ClassVar[int]
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    OUTDATED_FIELD_NUMBER: _ClassVar[int]
    EXHAUSTION_DATE_FIELD_NUMBER: _ClassVar[int]
    id: str
    kind: str
    project: str
    category: str
    threshold: float
    date: str
    raised_time: int
    message: str
    site: str
    quiet: bool
    basis: int
    rearmed: bool
    format_version: int
    outdated: bool
    exhaustion_date: str
    def __init__(self, id: _Optional[str] = ..., kind: _Optional[str] = ..., project: _Optional[str] = ..., category: _Optional[str] = ..., threshold: _Optional[float] = ..., date: _Optional[str] = ..., raised_time: _Optional[int] = ..., message: _Optional[str] = ..., site: _Optional[str] = ..., quiet: _Optional[bool] = ..., basis: _Optional[int] = ..., rearmed: _Optional[bool] = ..., format_version: _Optional[int] = ..., outdated: _Optional[bool] = ..., exhaustion_date: _Optional[str] = ...) -> None: ...
