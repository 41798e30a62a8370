from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ShareBasis(_message.Message):
    __slots__ = ("at", "sites", "categories", "unit")
    AT_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    at: str
    sites: _containers.RepeatedScalarFieldContainer[str]
    categories: _containers.RepeatedScalarFieldContainer[str]
    unit: str
    def __init__(self, at: _Optional[str] = ..., sites: _Optional[_Iterable[str]] = ..., categories: _Optional[_Iterable[str]] = ..., unit: _Optional[str] = ...) -> None: ...

class GetFairShareRequest(_message.Message):
    __slots__ = ("basis", "clusters", "projects", "half_life_days", "most_users")
    BASIS_FIELD_NUMBER: _ClassVar[int]
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    HALF_LIFE_DAYS_FIELD_NUMBER: _ClassVar[int]
    MOST_USERS_FIELD_NUMBER: _ClassVar[int]
    basis: ShareBasis
    clusters: _containers.RepeatedScalarFieldContainer[str]
    projects: _containers.RepeatedScalarFieldContainer[str]
    half_life_days: float
    most_users: int
    def __init__(self, basis: _Optional[_Union[ShareBasis, _Mapping]] = ..., clusters: _Optional[_Iterable[str]] = ..., projects: _Optional[_Iterable[str]] = ..., half_life_days: _Optional[float] = ..., most_users: _Optional[int] = ...) -> None: ...

class GetFairShareResponse(_message.Message):
    __slots__ = ("at", "from_date", "half_life_days", "weighing", "rows", "warnings", "categories")
    AT_FIELD_NUMBER: _ClassVar[int]
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    HALF_LIFE_DAYS_FIELD_NUMBER: _ClassVar[int]
    WEIGHING_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    at: str
    from_date: str
    half_life_days: float
    weighing: str
    rows: _containers.RepeatedCompositeFieldContainer[FairShareRow]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    categories: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, at: _Optional[str] = ..., from_date: _Optional[str] = ..., half_life_days: _Optional[float] = ..., weighing: _Optional[str] = ..., rows: _Optional[_Iterable[_Union[FairShareRow, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., categories: _Optional[_Iterable[str]] = ...) -> None: ...

class FairShareRow(_message.Message):
    __slots__ = ("level", "experiment", "group", "project", "user", "granted_hours", "decayed_hours", "share", "usage", "effective_usage", "classic", "level_fs", "rank", "fair_tree", "standing", "summary")
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    GRANTED_HOURS_FIELD_NUMBER: _ClassVar[int]
    DECAYED_HOURS_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    EFFECTIVE_USAGE_FIELD_NUMBER: _ClassVar[int]
    CLASSIC_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FS_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    FAIR_TREE_FIELD_NUMBER: _ClassVar[int]
    STANDING_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    level: str
    experiment: str
    group: str
    project: str
    user: str
    granted_hours: float
    decayed_hours: float
    share: float
    usage: float
    effective_usage: float
    classic: float
    level_fs: float
    rank: int
    fair_tree: float
    standing: str
    summary: str
    def __init__(self, level: _Optional[str] = ..., experiment: _Optional[str] = ..., group: _Optional[str] = ..., project: _Optional[str] = ..., user: _Optional[str] = ..., granted_hours: _Optional[float] = ..., decayed_hours: _Optional[float] = ..., share: _Optional[float] = ..., usage: _Optional[float] = ..., effective_usage: _Optional[float] = ..., classic: _Optional[float] = ..., level_fs: _Optional[float] = ..., rank: _Optional[int] = ..., fair_tree: _Optional[float] = ..., standing: _Optional[str] = ..., summary: _Optional[str] = ...) -> None: ...

class ListSharesRequest(_message.Message):
    __slots__ = ("basis",)
    BASIS_FIELD_NUMBER: _ClassVar[int]
    basis: ShareBasis
    def __init__(self, basis: _Optional[_Union[ShareBasis, _Mapping]] = ...) -> None: ...

class ListSharesResponse(_message.Message):
    __slots__ = ("at", "weighing", "projects", "warnings")
    AT_FIELD_NUMBER: _ClassVar[int]
    WEIGHING_FIELD_NUMBER: _ClassVar[int]
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    at: str
    weighing: str
    projects: _containers.RepeatedCompositeFieldContainer[ProjectShare]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, at: _Optional[str] = ..., weighing: _Optional[str] = ..., projects: _Optional[_Iterable[_Union[ProjectShare, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class ProjectShare(_message.Message):
    __slots__ = ("project", "group", "experiment", "aliases", "granted_hours")
    class GrantedHoursEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    GRANTED_HOURS_FIELD_NUMBER: _ClassVar[int]
    project: str
    group: str
    experiment: str
    aliases: _containers.RepeatedScalarFieldContainer[str]
    granted_hours: _containers.ScalarMap[str, float]
    def __init__(self, project: _Optional[str] = ..., group: _Optional[str] = ..., experiment: _Optional[str] = ..., aliases: _Optional[_Iterable[str]] = ..., granted_hours: _Optional[_Mapping[str, float]] = ...) -> None: ...
