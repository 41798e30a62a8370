from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Place(_message.Message):
    __slots__ = ("site", "cluster", "scheduler")
    SITE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    SCHEDULER_FIELD_NUMBER: _ClassVar[int]
    site: str
    cluster: str
    scheduler: str
    def __init__(self, site: _Optional[str] = ..., cluster: _Optional[str] = ..., scheduler: _Optional[str] = ...) -> None: ...

class ListStandingsRequest(_message.Message):
    __slots__ = ("place", "page_size", "page_token")
    PLACE_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    place: Place
    page_size: int
    page_token: str
    def __init__(self, place: _Optional[_Union[Place, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListStandingsResponse(_message.Message):
    __slots__ = ("projects", "next_page_token", "categories", "rules", "factors", "missing_peers")
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    MISSING_PEERS_FIELD_NUMBER: _ClassVar[int]
    projects: _containers.RepeatedCompositeFieldContainer[ProjectStanding]
    next_page_token: str
    categories: _containers.RepeatedScalarFieldContainer[str]
    rules: _containers.RepeatedCompositeFieldContainer[SubmitRule]
    factors: _containers.RepeatedCompositeFieldContainer[SubmitRule]
    missing_peers: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, projects: _Optional[_Iterable[_Union[ProjectStanding, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., categories: _Optional[_Iterable[str]] = ..., rules: _Optional[_Iterable[_Union[SubmitRule, _Mapping]]] = ..., factors: _Optional[_Iterable[_Union[SubmitRule, _Mapping]]] = ..., missing_peers: _Optional[_Iterable[str]] = ...) -> None: ...

class ProjectStanding(_message.Message):
    __slots__ = ("project", "aliases", "default_logins", "categories", "suspended")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_LOGINS_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    SUSPENDED_FIELD_NUMBER: _ClassVar[int]
    project: str
    aliases: _containers.RepeatedScalarFieldContainer[str]
    default_logins: _containers.RepeatedScalarFieldContainer[str]
    categories: _containers.RepeatedCompositeFieldContainer[CategoryStanding]
    suspended: bool
    def __init__(self, project: _Optional[str] = ..., aliases: _Optional[_Iterable[str]] = ..., default_logins: _Optional[_Iterable[str]] = ..., categories: _Optional[_Iterable[_Union[CategoryStanding, _Mapping]]] = ..., suspended: _Optional[bool] = ...) -> None: ...

class CategoryStanding(_message.Message):
    __slots__ = ("category", "status", "detail", "charged_here", "used_anyway", "left_millis", "holds", "member_left_millis", "used_millis")
    class MemberLeftMillisEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class UsedMillisEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    CHARGED_HERE_FIELD_NUMBER: _ClassVar[int]
    USED_ANYWAY_FIELD_NUMBER: _ClassVar[int]
    LEFT_MILLIS_FIELD_NUMBER: _ClassVar[int]
    HOLDS_FIELD_NUMBER: _ClassVar[int]
    MEMBER_LEFT_MILLIS_FIELD_NUMBER: _ClassVar[int]
    USED_MILLIS_FIELD_NUMBER: _ClassVar[int]
    category: str
    status: str
    detail: str
    charged_here: bool
    used_anyway: bool
    left_millis: int
    holds: _containers.RepeatedCompositeFieldContainer[Hold]
    member_left_millis: _containers.ScalarMap[str, int]
    used_millis: _containers.ScalarMap[str, int]
    def __init__(self, category: _Optional[str] = ..., status: _Optional[str] = ..., detail: _Optional[str] = ..., charged_here: _Optional[bool] = ..., used_anyway: _Optional[bool] = ..., left_millis: _Optional[int] = ..., holds: _Optional[_Iterable[_Union[Hold, _Mapping]]] = ..., member_left_millis: _Optional[_Mapping[str, int]] = ..., used_millis: _Optional[_Mapping[str, int]] = ...) -> None: ...

class Hold(_message.Message):
    __slots__ = ("account", "login", "millis")
    ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    MILLIS_FIELD_NUMBER: _ClassVar[int]
    account: str
    login: str
    millis: int
    def __init__(self, account: _Optional[str] = ..., login: _Optional[str] = ..., millis: _Optional[int] = ...) -> None: ...

class GetSubmitRulesRequest(_message.Message):
    __slots__ = ("place", "remembered_logins")
    PLACE_FIELD_NUMBER: _ClassVar[int]
    REMEMBERED_LOGINS_FIELD_NUMBER: _ClassVar[int]
    place: Place
    remembered_logins: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, place: _Optional[_Union[Place, _Mapping]] = ..., remembered_logins: _Optional[_Iterable[str]] = ...) -> None: ...

class GetSubmitRulesResponse(_message.Message):
    __slots__ = ("projects", "users", "groups", "rules", "categories", "erased_logins")
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    USERS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    ERASED_LOGINS_FIELD_NUMBER: _ClassVar[int]
    projects: _containers.RepeatedCompositeFieldContainer[SubmitProject]
    users: _containers.RepeatedCompositeFieldContainer[SubmitUser]
    groups: _containers.RepeatedCompositeFieldContainer[SubmitGroup]
    rules: _containers.RepeatedCompositeFieldContainer[SubmitRule]
    categories: _containers.RepeatedScalarFieldContainer[str]
    erased_logins: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, projects: _Optional[_Iterable[_Union[SubmitProject, _Mapping]]] = ..., users: _Optional[_Iterable[_Union[SubmitUser, _Mapping]]] = ..., groups: _Optional[_Iterable[_Union[SubmitGroup, _Mapping]]] = ..., rules: _Optional[_Iterable[_Union[SubmitRule, _Mapping]]] = ..., categories: _Optional[_Iterable[str]] = ..., erased_logins: _Optional[_Iterable[str]] = ...) -> None: ...

class SubmitProject(_message.Message):
    __slots__ = ("name", "aliases", "members", "group", "job_defaults", "suspended", "reached_caps")
    class JobDefaultsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    JOB_DEFAULTS_FIELD_NUMBER: _ClassVar[int]
    SUSPENDED_FIELD_NUMBER: _ClassVar[int]
    REACHED_CAPS_FIELD_NUMBER: _ClassVar[int]
    name: str
    aliases: _containers.RepeatedScalarFieldContainer[str]
    members: _containers.RepeatedScalarFieldContainer[str]
    group: str
    job_defaults: _containers.ScalarMap[str, str]
    suspended: bool
    reached_caps: _containers.RepeatedCompositeFieldContainer[ReachedCap]
    def __init__(self, name: _Optional[str] = ..., aliases: _Optional[_Iterable[str]] = ..., members: _Optional[_Iterable[str]] = ..., group: _Optional[str] = ..., job_defaults: _Optional[_Mapping[str, str]] = ..., suspended: _Optional[bool] = ..., reached_caps: _Optional[_Iterable[_Union[ReachedCap, _Mapping]]] = ...) -> None: ...

class ReachedCap(_message.Message):
    __slots__ = ("login", "categories", "everywhere")
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    EVERYWHERE_FIELD_NUMBER: _ClassVar[int]
    login: str
    categories: _containers.RepeatedScalarFieldContainer[str]
    everywhere: bool
    def __init__(self, login: _Optional[str] = ..., categories: _Optional[_Iterable[str]] = ..., everywhere: _Optional[bool] = ...) -> None: ...

class SubmitUser(_message.Message):
    __slots__ = ("login", "projects", "default_project", "group")
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_PROJECT_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    login: str
    projects: _containers.RepeatedScalarFieldContainer[str]
    default_project: str
    group: str
    def __init__(self, login: _Optional[str] = ..., projects: _Optional[_Iterable[str]] = ..., default_project: _Optional[str] = ..., group: _Optional[str] = ...) -> None: ...

class SubmitGroup(_message.Message):
    __slots__ = ("name", "job_defaults")
    class JobDefaultsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    JOB_DEFAULTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    job_defaults: _containers.ScalarMap[str, str]
    def __init__(self, name: _Optional[str] = ..., job_defaults: _Optional[_Mapping[str, str]] = ...) -> None: ...

class SubmitRule(_message.Message):
    __slots__ = ("partitions", "qos", "accounts", "uncertain", "categories", "gpu_types", "depends_on_job", "weights", "times")
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    QOS_FIELD_NUMBER: _ClassVar[int]
    ACCOUNTS_FIELD_NUMBER: _ClassVar[int]
    UNCERTAIN_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    GPU_TYPES_FIELD_NUMBER: _ClassVar[int]
    DEPENDS_ON_JOB_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    TIMES_FIELD_NUMBER: _ClassVar[int]
    partitions: _containers.RepeatedScalarFieldContainer[str]
    qos: _containers.RepeatedScalarFieldContainer[str]
    accounts: _containers.RepeatedScalarFieldContainer[str]
    uncertain: bool
    categories: _containers.RepeatedScalarFieldContainer[str]
    gpu_types: _containers.RepeatedScalarFieldContainer[str]
    depends_on_job: bool
    weights: _containers.RepeatedCompositeFieldContainer[Weight]
    times: float
    def __init__(self, partitions: _Optional[_Iterable[str]] = ..., qos: _Optional[_Iterable[str]] = ..., accounts: _Optional[_Iterable[str]] = ..., uncertain: _Optional[bool] = ..., categories: _Optional[_Iterable[str]] = ..., gpu_types: _Optional[_Iterable[str]] = ..., depends_on_job: _Optional[bool] = ..., weights: _Optional[_Iterable[_Union[Weight, _Mapping]]] = ..., times: _Optional[float] = ...) -> None: ...

class Weight(_message.Message):
    __slots__ = ("category", "resource", "weight")
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    category: str
    resource: str
    weight: float
    def __init__(self, category: _Optional[str] = ..., resource: _Optional[str] = ..., weight: _Optional[float] = ...) -> None: ...
