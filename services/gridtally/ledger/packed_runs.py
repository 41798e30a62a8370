"""The form in which runs are priced and stored in bulk. It holds exactly what a `Run` message does.

Runs share their shapes and histories, so each of those is parsed only once.
"""

from functools import lru_cache
from operator import attrgetter
from sys import intern

from msgspec import Struct
from msgspec.structs import astuple

from gridtally.ledger.joining.identity import has_uncertain_key
from gridtally.ledger.scope import JOB_DETAILS, JOINED, standing_of
from gridtally.ledger.totals.daily import RUN_DIMENSIONS, ProjectDay
from gridtally_probe.packing import SHAPE_MEMO_BYTES, Memo, Row, pack, unpack
from gridtally_probe.reading import run_key
from gridtally_probe.wire.charges_pb2 import Price, Run
from gridtally_probe.wire.usage_pb2 import SCHEDULER_SLURM, UsageRecord

MAX_DIMENSION_LENGTH = 200
"""Only a QOS or a state can be longer. The totals then keep its beginning."""
FAILED_STATES = ("FAILED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "BOOT_FAIL", "DEADLINE")
"""The work of a run that ends in one of these states counts as lost."""


class Shape(Struct, frozen=True, gc=False, cache_hash=True):
    """What many runs have in common. All other fields are read from the first two."""

    record: bytes
    """This is the shape of the usage record."""
    price: bytes
    """This is a serialised Price without its days and slices."""
    site: str
    cluster: str
    project: str
    user: str
    standing: str
    dimensions: tuple[str, ...]
    """These are the values of RUN_DIMENSIONS."""
    details: tuple[str, ...]
    """These are the values of JOB_DETAILS."""
    state: str
    cpus: int
    memory_mib: int
    earlier_start_time: int
    """This is the start of the first attempt if there are several, and otherwise 0."""
    has_earlier_attempts: bool
    is_slurm: bool
    is_finished: bool
    has_uncertain_key: bool
    knows_used_cpu: bool
    knows_used_gpu: bool
    has_failed: bool
    node_share: float
    watts_per_cpu: float
    has_measures: bool
    """The five fields above are not all false, so the totals need more than the run's times."""


class History(Struct, frozen=True, gc=False):
    """Where a run came from. All other fields are read from the first."""

    content: bytes
    """This is a serialised Run without its record and price."""
    journal_number: int
    imports: tuple[int, ...]
    left: tuple[ProjectDay, ...]
    is_pointer: bool
    is_plain: bool
    """All reports of the job were alike, and it never had another key."""


class DayCharge(Struct, frozen=True, gc=False, array_like=True, omit_defaults=True):
    """This has the fields of a Slice. The books store them in this order, without the defaults at the end."""

    day: int
    category: str
    runs: int
    cpu_seconds: int
    charged_millis: int
    gpu_seconds: int = 0
    owner: str = ""
    secondary: bool = False
    refunded_millis: int = 0
    held_millis: int = 0


class PackedRun(Struct, frozen=True, gc=False):
    key: str
    shape: Shape
    history: History
    row: Row
    first_day: int
    last_day: int
    slices: tuple[DayCharge, ...]

    @property
    def project(self) -> str:
        return self.shape.project

    @property
    def standing(self) -> str:
        return JOINED if self.history.is_pointer else self.shape.standing


def pack_run(run: Run) -> PackedRun:
    record, rest = pack(run.record), Run()
    rest.CopyFrom(run)
    rest.ClearField("record")
    rest.ClearField("price")
    history = HISTORIES[rest.SerializeToString(deterministic=True)]
    return packed_with_price(run_key(run.record), record.shape, record.row, history, run.price)


def packed_with_price(key: str, record_shape: bytes, row: Row, history: History, price: Price) -> PackedRun:
    common = Price()
    common.CopyFrom(price)
    common.first_day = common.last_day = 0
    common.ClearField("slices")
    shape = SHAPES[record_shape, common.SerializeToString(deterministic=True)]
    charges = tuple([DayCharge(*_fields_of_slice(part)) for part in price.slices[:]])
    return PackedRun(key, shape, history, row, price.first_day, price.last_day, charges)


def unpack_run(packed: PackedRun) -> Run:
    run = Run.FromString(packed.history.content)
    unpack(packed.shape.record, packed.row, run.record)
    price = run.price
    price.ParseFromString(packed.shape.price)
    price.first_day, price.last_day = packed.first_day, packed.last_day
    add_slices(price, packed.slices)
    return run


def add_slices(price: Price, charges: tuple[DayCharge, ...]) -> None:
    for charge in charges:
        part = price.slices.add()
        for name, value in zip(DayCharge.__struct_fields__, astuple(charge), strict=True):
            if value:
                setattr(part, name, value)


def history_of_report(journal_number: int, import_id: int, import_number: int) -> History:
    imports = [import_id] if import_id else []
    run = Run(journal_number=journal_number, imports=imports, import_number=import_number)
    return HISTORIES[run.SerializeToString()]


def with_journal_number(history: History, number: int) -> History:
    run = Run.FromString(history.content)
    run.journal_number = number
    return HISTORIES[run.SerializeToString(deterministic=True)]


def _read_shape(content: tuple[bytes, bytes]) -> Shape:
    record, price = UsageRecord.FromString(content[0]), Price.FromString(content[1])
    attempts = record.attempts
    size = attempts[-1].allocated
    dimensions, details = _dimensions_and_details(
        *[
            getattr(price if name in _PRICE_FIELDS else record, name)[:MAX_DIMENSION_LENGTH]
            for name in RUN_DIMENSIONS
        ]
    )
    knows_used_cpu, knows_used_gpu = record.HasField("used_cpu_millis"), record.HasField("used_gpu_millis")
    has_failed = record.finished and record.state in FAILED_STATES
    return Shape(
        *content,
        site=intern(record.site),
        cluster=intern(record.cluster),
        project=intern(price.project),
        user=intern(record.user),
        standing=standing_of(price),
        dimensions=dimensions,
        details=details,
        state=intern(record.state),
        cpus=size.cpus,
        memory_mib=size.memory_mib,
        earlier_start_time=attempts[0].start_time,
        has_earlier_attempts=len(attempts) > 1 or bool(attempts[0].earlier_wall_seconds),
        is_slurm=record.scheduler == SCHEDULER_SLURM,
        is_finished=record.finished,
        has_uncertain_key=has_uncertain_key(record),
        knows_used_cpu=knows_used_cpu,
        knows_used_gpu=knows_used_gpu,
        has_failed=has_failed,
        node_share=price.node_share,
        watts_per_cpu=price.watts_per_cpu,
        has_measures=any((knows_used_cpu, knows_used_gpu, has_failed, price.node_share, price.watts_per_cpu)),
    )


@lru_cache(maxsize=4096)
def _dimensions_and_details(*names: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Shapes that differ only in size share these, which saves memory."""
    dimensions = tuple(map(intern, names))
    return dimensions, tuple([dimensions[place] for place in _PLACES_OF_DETAILS])


def _read_history(content: bytes) -> History:
    run = Run.FromString(content)
    return History(
        content,
        journal_number=run.journal_number,
        imports=tuple({*run.imports, *(report.import_id for report in run.reports)}),
        left=tuple((left.project, left.day) for left in run.left),
        is_pointer=bool(run.joined_to),
        is_plain=not (
            run.joined_to or run.other_keys or any(report.HasField("record") for report in run.reports)
        ),
    )


_fields_of_slice = attrgetter(*DayCharge.__struct_fields__)
_PLACES_OF_DETAILS = [RUN_DIMENSIONS.index(name) for name in JOB_DETAILS]
_PRICE_FIELDS = frozenset(Price.DESCRIPTOR.fields_by_name)
SHAPES = Memo(_read_shape, lambda content: len(content[0]) + len(content[1]), SHAPE_MEMO_BYTES)
HISTORIES = Memo(_read_history, len, 2**20)
