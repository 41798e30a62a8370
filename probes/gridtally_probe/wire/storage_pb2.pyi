from gridtally_probe.wire import query_pb2 as _query_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ListStorageRequest(_message.Message):
    __slots__ = ("selection", "gaps", "page_size", "page_token")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    selection: _query_pb2.Selection
    gaps: bool
    page_size: int
    page_token: str
    def __init__(self, selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., gaps: _Optional[bool] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListStorageResponse(_message.Message):
    __slots__ = ("stretches", "next_page_token")
    STRETCHES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    stretches: _containers.RepeatedCompositeFieldContainer[StorageStretch]
    next_page_token: str
    def __init__(self, stretches: _Optional[_Iterable[_Union[StorageStretch, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class StorageStretch(_message.Message):
    __slots__ = ("site", "project", "filesystem", "from_date", "to_date", "size_bytes", "account", "advice", "probed", "read_as")
    SITE_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    FILESYSTEM_FIELD_NUMBER: _ClassVar[int]
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    TO_DATE_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    ADVICE_FIELD_NUMBER: _ClassVar[int]
    PROBED_FIELD_NUMBER: _ClassVar[int]
    READ_AS_FIELD_NUMBER: _ClassVar[int]
    site: str
    project: str
    filesystem: str
    from_date: str
    to_date: str
    size_bytes: int
    account: str
    advice: str
    probed: bool
    read_as: str
    def __init__(self, site: _Optional[str] = ..., project: _Optional[str] = ..., filesystem: _Optional[str] = ..., from_date: _Optional[str] = ..., to_date: _Optional[str] = ..., size_bytes: _Optional[int] = ..., account: _Optional[str] = ..., advice: _Optional[str] = ..., probed: _Optional[bool] = ..., read_as: _Optional[str] = ...) -> None: ...
