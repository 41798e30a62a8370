from gridtally_probe.wire import query_pb2 as _query_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ListProjectsRequest(_message.Message):
    __slots__ = ("selection", "page_size", "page_token")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    selection: _query_pb2.Selection
    page_size: int
    page_token: str
    def __init__(self, selection: _Optional[_Union[_query_pb2.Selection, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListProjectsResponse(_message.Message):
    __slots__ = ("projects", "next_page_token", "label_names")
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    LABEL_NAMES_FIELD_NUMBER: _ClassVar[int]
    projects: _containers.RepeatedCompositeFieldContainer[ProjectInfo]
    next_page_token: str
    label_names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, projects: _Optional[_Iterable[_Union[ProjectInfo, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., label_names: _Optional[_Iterable[str]] = ...) -> None: ...

class ProjectInfo(_message.Message):
    __slots__ = ("name", "title", "number", "affiliations")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    AFFILIATIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    title: str
    number: str
    affiliations: _containers.RepeatedCompositeFieldContainer[ProjectAffiliation]
    def __init__(self, name: _Optional[str] = ..., title: _Optional[str] = ..., number: _Optional[str] = ..., affiliations: _Optional[_Iterable[_Union[ProjectAffiliation, _Mapping]]] = ...) -> None: ...

class ProjectAffiliation(_message.Message):
    __slots__ = ("from_date", "to_date", "group", "experiment", "labels")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    TO_DATE_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    from_date: str
    to_date: str
    group: str
    experiment: str
    labels: _containers.ScalarMap[str, str]
    def __init__(self, from_date: _Optional[str] = ..., to_date: _Optional[str] = ..., group: _Optional[str] = ..., experiment: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ...) -> None: ...
