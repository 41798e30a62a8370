"""Lists sacct's columns, says which ones charging needs, and recognises a header line."""

import logging
import re
from collections import Counter
from collections.abc import Sequence

from gridtally_probe.errors import InputError

BILLING_COLUMNS = (
    "Cluster,JobID,JobIDRaw,User,Group,Account,Partition,QOS,State,ExitCode,Submit,Start,End,"
    "ElapsedRaw,Suspended,TimelimitRaw,NNodes,AllocCPUS,ReqTRES,AllocTRES,NodeList"
)
USAGE_COLUMNS = "TotalCPU,TRESUsageInTot,ConsumedEnergyRaw"
"""These tell what a job really used. They need its steps, which `sacct -X` leaves out."""
EXPORT_COMMAND = (
    "SLURM_TIME_FORMAT=%s sacct -a -D -P --noconvert -S YYYY-MM-DD -E now "
    f"-o {BILLING_COLUMNS},{USAGE_COLUMNS}"
)
EXPORT_ADVICE = f"Export the jobs with:\n  {EXPORT_COMMAND}"

_FREE_TEXT = (
    "JobName,AdminComment,Comment,Constraints,Container,Extra,StdErr,StdIn,StdOut,SubmitLine,"
    "SystemComment,WCKey,WorkDir"
)
_OTHERS = (
    "AllocGRES,AllocNodes,CPUTime,CPUTimeRAW,DBIndex,DerivedExitCode,Elapsed,Eligible,Exclusive,Flags,GID,"
    "MaxRSS,NCPUS,NTasks,Priority,Reason,ReqCPUS,ReqGRES,ReqMem,ReqNodes,Reservation,Timelimit,UID,"
    "ConsumedEnergy,TRESUsageInAve,TRESUsageInMax"
)
FREE_TEXT = frozenset(_FREE_TEXT.lower().split(","))
KNOWN = frozenset(f"{BILLING_COLUMNS},{USAGE_COLUMNS},{_FREE_TEXT},{_OTHERS}".lower().split(","))

_REQUIRED_CHOICES = (
    ("JobIDRaw", "JobID"),
    ("Account", "User"),
    ("Start",),
    ("ElapsedRaw", "Elapsed", "End"),
    ("End", "State"),
    ("AllocTRES", "AllocCPUS", "NCPUS"),
)
REQUIRED = frozenset(name.lower() for choices in _REQUIRED_CHOICES for name in choices)
MAX_HEADER_LENGTH = 8192

_ANY_KNOWN = re.compile("|".join(sorted(KNOWN, key=lambda name: (-len(name), name))), re.IGNORECASE)

log = logging.getLogger(__name__)


def canonical_name(name: str) -> str:
    """Returns a column's full lower-case name. Like `sacct -o`, it accepts JobName%30 and Part."""
    name = re.sub(r'[\s"_\ufeff]', "", name.partition("%")[0]).lower()
    if name in KNOWN or len(name) < 3:
        return name
    return min(
        (known for known in KNOWN if known.startswith(name)),
        key=lambda known: (len(known), known),
        default=name,
    )


def parse_header(line: str, delimiter: str | None) -> tuple[list[str], str] | None:
    """Returns the columns and the delimiter, or None if the line is not a header of `sacct -P`."""
    if len(line) > MAX_HEADER_LENGTH:
        return None
    for candidate in [delimiter] if delimiter else _possible_delimiters(line):
        texts = line.split(candidate)
        if not any(text.strip()[:1].isdigit() for text in texts):
            names = [canonical_name(text) for text in texts]
            if all(name.isalpha() for name in names if name) and len(KNOWN.intersection(names)) >= 2:
                return names, candidate
    return None


def _possible_delimiters(line: str) -> list[str]:
    """Lists likely delimiters: first the text that recurs between known names, then any punctuation."""
    gaps = Counter(_ANY_KNOWN.split(line)[1:-1])
    repeated = [gap for gap, count in gaps.most_common(1) if count >= 3]
    punctuation = re.findall(r"(?<=[A-Za-z])[^A-Za-z]+(?=[A-Za-z])", line[:60])
    return [run for run in dict.fromkeys(run.strip(' "') for run in (*repeated, *punctuation)) if run]


def require(columns: Sequence[str], name: str) -> None:
    """Raises InputError if a file lacks columns that charging needs."""
    if missing_names := missing(columns):
        raise InputError(
            f"{name}: jobs cannot be charged without the columns {', '.join(missing_names)}. {EXPORT_ADVICE}"
        )
    if "alloctres" not in columns and "allocgres" not in columns:
        log.warning("%s has no AllocTRES column, so it does not say which GPUs and memory jobs held.", name)


def missing(columns: Sequence[str]) -> list[str]:
    return [
        choices[0] for choices in _REQUIRED_CHOICES if not any(name.lower() in columns for name in choices)
    ]
