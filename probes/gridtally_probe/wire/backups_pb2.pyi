from gridtally_probe.wire import charges_pb2 as _charges_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class BackupPage(_message.Message):
    __slots__ = ("runs", "kind", "facts", "format_version")
    RUNS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedCompositeFieldContainer[_charges_pb2.Run]
    kind: str
    facts: _containers.RepeatedCompositeFieldContainer[Fact]
    format_version: int
    def __init__(self, runs: _Optional[_Iterable[_Union[_charges_pb2.Run, _Mapping]]] = ..., kind: _Optional[str] = ..., facts: _Optional[_Iterable[_Union[Fact, _Mapping]]] = ..., format_version: _Optional[int] = ...) -> None: ...

class Fact(_message.Message):
    __slots__ = ("id", "body", "tag")
    ID_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    id: str
    body: bytes
    tag: str
    def __init__(self, id: _Optional[str] = ..., body: _Optional[bytes] = ..., tag: _Optional[str] = ...) -> None: ...

class ListFactKindsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListFactKindsResponse(_message.Message):
    __slots__ = ("kinds",)
    KINDS_FIELD_NUMBER: _ClassVar[int]
    kinds: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, kinds: _Optional[_Iterable[str]] = ...) -> None: ...

class ReadFactsRequest(_message.Message):
    __slots__ = ("kind", "page_token")
    KIND_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    kind: str
    page_token: str
    def __init__(self, kind: _Optional[str] = ..., page_token: _Optional[str] = ...) -> None: ...

class ReadFactsResponse(_message.Message):
    __slots__ = ("page", "next_page_token")
    PAGE_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page: BackupPage
    next_page_token: str
    def __init__(self, page: _Optional[_Union[BackupPage, _Mapping]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ReadRunsRequest(_message.Message):
    __slots__ = ("page_token",)
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_token: str
    def __init__(self, page_token: _Optional[str] = ...) -> None: ...

class ReadRunsResponse(_message.Message):
    __slots__ = ("page", "next_page_token")
    PAGE_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page: BackupPage
    next_page_token: str
    def __init__(self, page: _Optional[_Union[BackupPage, _Mapping]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class BeginRestoreRequest(_message.Message):
    __slots__ = ("archive", "dry_run")
    ARCHIVE_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    archive: str
    dry_run: bool
    def __init__(self, archive: _Optional[str] = ..., dry_run: _Optional[bool] = ...) -> None: ...

class BeginRestoreResponse(_message.Message):
    __slots__ = ("finished", "resumed", "erasures")
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    RESUMED_FIELD_NUMBER: _ClassVar[int]
    ERASURES_FIELD_NUMBER: _ClassVar[int]
    finished: bool
    resumed: bool
    erasures: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, finished: _Optional[bool] = ..., resumed: _Optional[bool] = ..., erasures: _Optional[_Iterable[bytes]] = ...) -> None: ...

class RestorePageRequest(_message.Message):
    __slots__ = ("archive", "page")
    ARCHIVE_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    archive: str
    page: BackupPage
    def __init__(self, archive: _Optional[str] = ..., page: _Optional[_Union[BackupPage, _Mapping]] = ...) -> None: ...

class RestorePageResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FinishRestoreRequest(_message.Message):
    __slots__ = ("archive", "backup_time")
    ARCHIVE_FIELD_NUMBER: _ClassVar[int]
    BACKUP_TIME_FIELD_NUMBER: _ClassVar[int]
    archive: str
    backup_time: int
    def __init__(self, archive: _Optional[str] = ..., backup_time: _Optional[int] = ...) -> None: ...

class FinishRestoreResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class BackupFolder(_message.Message):
    __slots__ = ("host", "path", "backup_time")
    HOST_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    BACKUP_TIME_FIELD_NUMBER: _ClassVar[int]
    host: str
    path: str
    backup_time: int
    def __init__(self, host: _Optional[str] = ..., path: _Optional[str] = ..., backup_time: _Optional[int] = ...) -> None: ...

class ListErasuresRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListErasuresResponse(_message.Message):
    __slots__ = ("records", "backup_folders")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    BACKUP_FOLDERS_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedScalarFieldContainer[bytes]
    backup_folders: _containers.RepeatedCompositeFieldContainer[BackupFolder]
    def __init__(self, records: _Optional[_Iterable[bytes]] = ..., backup_folders: _Optional[_Iterable[_Union[BackupFolder, _Mapping]]] = ...) -> None: ...

class NoteBackupFolderRequest(_message.Message):
    __slots__ = ("folder", "has_new_backup")
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    HAS_NEW_BACKUP_FIELD_NUMBER: _ClassVar[int]
    folder: BackupFolder
    has_new_backup: bool
    def __init__(self, folder: _Optional[_Union[BackupFolder, _Mapping]] = ..., has_new_backup: _Optional[bool] = ...) -> None: ...

class NoteBackupFolderResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
