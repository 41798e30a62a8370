from gridtally_probe.wire import admin_pb2 as _admin_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetSharingRequest(_message.Message):
    __slots__ = ("site", "from_date", "to_date", "recent", "with_nodes")
    SITE_FIELD_NUMBER: _ClassVar[int]
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    TO_DATE_FIELD_NUMBER: _ClassVar[int]
    RECENT_FIELD_NUMBER: _ClassVar[int]
    WITH_NODES_FIELD_NUMBER: _ClassVar[int]
    site: str
    from_date: str
    to_date: str
    recent: bool
    with_nodes: bool
    def __init__(self, site: _Optional[str] = ..., from_date: _Optional[str] = ..., to_date: _Optional[str] = ..., recent: _Optional[bool] = ..., with_nodes: _Optional[bool] = ...) -> None: ...

class GetSharingResponse(_message.Message):
    __slots__ = ("site", "from_date", "to_date", "groups", "minimum_percent", "demand_known", "warnings")
    SITE_FIELD_NUMBER: _ClassVar[int]
    FROM_DATE_FIELD_NUMBER: _ClassVar[int]
    TO_DATE_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    MINIMUM_PERCENT_FIELD_NUMBER: _ClassVar[int]
    DEMAND_KNOWN_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    site: str
    from_date: str
    to_date: str
    groups: _containers.RepeatedCompositeFieldContainer[GroupSharing]
    minimum_percent: float
    demand_known: bool
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, site: _Optional[str] = ..., from_date: _Optional[str] = ..., to_date: _Optional[str] = ..., groups: _Optional[_Iterable[_Union[GroupSharing, _Mapping]]] = ..., minimum_percent: _Optional[float] = ..., demand_known: _Optional[bool] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class GroupSharing(_message.Message):
    __slots__ = ("group", "owned_cpus", "shared_cpus", "shares_too_little", "own_seconds", "lent_seconds", "borrowed_seconds", "common_seconds", "utilisation_percent", "quota_cpus", "demand_cpus", "surplus_cpus", "quota_reason", "proposed_percent", "proposed_cpus", "proposal_reason", "accounts", "quota_weights", "exclusive_nodes", "shared_nodes", "owned_gpus", "own_gpu_seconds", "lent_gpu_seconds", "borrowed_gpu_seconds", "common_gpu_seconds", "gpu_utilisation_percent")
    class QuotaWeightsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    GROUP_FIELD_NUMBER: _ClassVar[int]
    OWNED_CPUS_FIELD_NUMBER: _ClassVar[int]
    SHARED_CPUS_FIELD_NUMBER: _ClassVar[int]
    SHARES_TOO_LITTLE_FIELD_NUMBER: _ClassVar[int]
    OWN_SECONDS_FIELD_NUMBER: _ClassVar[int]
    LENT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BORROWED_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COMMON_SECONDS_FIELD_NUMBER: _ClassVar[int]
    UTILISATION_PERCENT_FIELD_NUMBER: _ClassVar[int]
    QUOTA_CPUS_FIELD_NUMBER: _ClassVar[int]
    DEMAND_CPUS_FIELD_NUMBER: _ClassVar[int]
    SURPLUS_CPUS_FIELD_NUMBER: _ClassVar[int]
    QUOTA_REASON_FIELD_NUMBER: _ClassVar[int]
    PROPOSED_PERCENT_FIELD_NUMBER: _ClassVar[int]
    PROPOSED_CPUS_FIELD_NUMBER: _ClassVar[int]
    PROPOSAL_REASON_FIELD_NUMBER: _ClassVar[int]
    ACCOUNTS_FIELD_NUMBER: _ClassVar[int]
    QUOTA_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    EXCLUSIVE_NODES_FIELD_NUMBER: _ClassVar[int]
    SHARED_NODES_FIELD_NUMBER: _ClassVar[int]
    OWNED_GPUS_FIELD_NUMBER: _ClassVar[int]
    OWN_GPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    LENT_GPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BORROWED_GPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COMMON_GPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    GPU_UTILISATION_PERCENT_FIELD_NUMBER: _ClassVar[int]
    group: str
    owned_cpus: int
    shared_cpus: int
    shares_too_little: bool
    own_seconds: int
    lent_seconds: int
    borrowed_seconds: int
    common_seconds: int
    utilisation_percent: float
    quota_cpus: int
    demand_cpus: int
    surplus_cpus: int
    quota_reason: str
    proposed_percent: float
    proposed_cpus: int
    proposal_reason: str
    accounts: _containers.RepeatedScalarFieldContainer[str]
    quota_weights: _containers.ScalarMap[str, int]
    exclusive_nodes: _containers.RepeatedScalarFieldContainer[str]
    shared_nodes: _containers.RepeatedScalarFieldContainer[str]
    owned_gpus: int
    own_gpu_seconds: int
    lent_gpu_seconds: int
    borrowed_gpu_seconds: int
    common_gpu_seconds: int
    gpu_utilisation_percent: float
    def __init__(self, group: _Optional[str] = ..., owned_cpus: _Optional[int] = ..., shared_cpus: _Optional[int] = ..., shares_too_little: _Optional[bool] = ..., own_seconds: _Optional[int] = ..., lent_seconds: _Optional[int] = ..., borrowed_seconds: _Optional[int] = ..., common_seconds: _Optional[int] = ..., utilisation_percent: _Optional[float] = ..., quota_cpus: _Optional[int] = ..., demand_cpus: _Optional[int] = ..., surplus_cpus: _Optional[int] = ..., quota_reason: _Optional[str] = ..., proposed_percent: _Optional[float] = ..., proposed_cpus: _Optional[int] = ..., proposal_reason: _Optional[str] = ..., accounts: _Optional[_Iterable[str]] = ..., quota_weights: _Optional[_Mapping[str, int]] = ..., exclusive_nodes: _Optional[_Iterable[str]] = ..., shared_nodes: _Optional[_Iterable[str]] = ..., owned_gpus: _Optional[int] = ..., own_gpu_seconds: _Optional[int] = ..., lent_gpu_seconds: _Optional[int] = ..., borrowed_gpu_seconds: _Optional[int] = ..., common_gpu_seconds: _Optional[int] = ..., gpu_utilisation_percent: _Optional[float] = ...) -> None: ...

class BadNode(_message.Message):
    __slots__ = ("node", "cluster", "found_time", "until_time", "failures", "runs", "users", "release_number", "state", "why", "site")
    NODE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    FOUND_TIME_FIELD_NUMBER: _ClassVar[int]
    UNTIL_TIME_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    USERS_FIELD_NUMBER: _ClassVar[int]
    RELEASE_NUMBER_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    WHY_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    node: str
    cluster: str
    found_time: int
    until_time: int
    failures: int
    runs: int
    users: int
    release_number: int
    state: str
    why: str
    site: str
    def __init__(self, node: _Optional[str] = ..., cluster: _Optional[str] = ..., found_time: _Optional[int] = ..., until_time: _Optional[int] = ..., failures: _Optional[int] = ..., runs: _Optional[int] = ..., users: _Optional[int] = ..., release_number: _Optional[int] = ..., state: _Optional[str] = ..., why: _Optional[str] = ..., site: _Optional[str] = ...) -> None: ...

class NodeEpisodes(_message.Message):
    __slots__ = ("format_version", "episodes", "pool_nodes")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    POOL_NODES_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    episodes: _containers.RepeatedCompositeFieldContainer[BadNode]
    pool_nodes: int
    def __init__(self, format_version: _Optional[int] = ..., episodes: _Optional[_Iterable[_Union[BadNode, _Mapping]]] = ..., pool_nodes: _Optional[int] = ...) -> None: ...

class ListBadNodesRequest(_message.Message):
    __slots__ = ("site",)
    SITE_FIELD_NUMBER: _ClassVar[int]
    site: str
    def __init__(self, site: _Optional[str] = ...) -> None: ...

class ListBadNodesResponse(_message.Message):
    __slots__ = ("nodes",)
    NODES_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[BadNode]
    def __init__(self, nodes: _Optional[_Iterable[_Union[BadNode, _Mapping]]] = ...) -> None: ...

class CheckNodesRequest(_message.Message):
    __slots__ = ("site",)
    SITE_FIELD_NUMBER: _ClassVar[int]
    site: str
    def __init__(self, site: _Optional[str] = ...) -> None: ...

class CheckNodesResponse(_message.Message):
    __slots__ = ("runs_read", "warnings")
    RUNS_READ_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    runs_read: int
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, runs_read: _Optional[int] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class ReleaseNodeRequest(_message.Message):
    __slots__ = ("site", "node", "decision")
    SITE_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    site: str
    node: str
    decision: _admin_pb2.Decision
    def __init__(self, site: _Optional[str] = ..., node: _Optional[str] = ..., decision: _Optional[_Union[_admin_pb2.Decision, _Mapping]] = ...) -> None: ...

class ReleaseNodeResponse(_message.Message):
    __slots__ = ("node", "outcome")
    NODE_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    node: BadNode
    outcome: _admin_pb2.Outcome
    def __init__(self, node: _Optional[_Union[BadNode, _Mapping]] = ..., outcome: _Optional[_Union[_admin_pb2.Outcome, _Mapping]] = ...) -> None: ...
