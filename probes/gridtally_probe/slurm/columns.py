"""sacct's columns: which there are, which charging needs, and which hold text that users write."""

import re
from collections.abc import Sequence

CHARGEABLE = (
    "Cluster,JobID,JobIDRaw,User,Group,Account,Partition,QOS,State,ExitCode,Submit,Start,End,"
    "ElapsedRaw,Suspended,TimelimitRaw,NNodes,AllocCPUS,ReqTRES,AllocTRES,NodeList"
)
COMMAND = f"SLURM_TIME_FORMAT=%s sacct -a -X -D -P --noconvert -S YYYY-MM-DD -E now -o {CHARGEABLE}"
ADVICE = f"Export the jobs with:\n  {COMMAND}"

_FREE_TEXT = (
    "JobName,AdminComment,Comment,Constraints,Container,Extra,StdErr,StdIn,StdOut,SubmitLine,"
    "SystemComment,WCKey,WorkDir"
)
_OTHERS = (
    "AllocGRES,AllocNodes,CPUTime,CPUTimeRAW,DBIndex,DerivedExitCode,Elapsed,Eligible,Exclusive,Flags,GID,"
    "MaxRSS,NCPUS,NTasks,Priority,Reason,ReqCPUS,ReqGRES,ReqMem,ReqNodes,Reservation,Timelimit,TotalCPU,UID"
)
FREE_TEXT = frozenset(_FREE_TEXT.lower().split(","))
KNOWN = frozenset(f"{CHARGEABLE},{_FREE_TEXT},{_OTHERS}".lower().split(","))

_NEEDS = (
    ("JobIDRaw", "JobID"),
    ("Account", "User"),
    ("Start",),
    ("ElapsedRaw", "Elapsed", "End"),
    ("End", "State"),
    ("AllocTRES", "AllocCPUS", "NCPUS"),
)


def column(name: str) -> str:
    """The lower-case name. Like `sacct -o`, takes a width (JobName%30) and abbreviations (Part)."""
    name = re.sub(r'[\s"_\ufeff]', "", name.partition("%")[0]).lower()
    if name in KNOWN or len(name) < 3:
        return name
    return min((known for known in KNOWN if known.startswith(name)), key=lambda k: (len(k), k), default=name)


def header(line: str, delimiter: str | None) -> tuple[list[str], str] | None:
    """The columns and the delimiter, if the line is a header of `sacct -P`."""
    if len(line) > 8192:
        return None
    between = (run.strip(' "') for run in re.findall(r"(?<=[A-Za-z])[^A-Za-z]+(?=[A-Za-z])", line[:60]))
    for candidate in [delimiter] if delimiter else filter(None, dict.fromkeys(between)):
        texts = line.split(candidate)
        if not any(text.strip()[:1].isdigit() for text in texts):
            names = [column(text) for text in texts]
            if all(name.isalpha() for name in names if name) and len(KNOWN.intersection(names)) >= 2:
                return names, candidate
    return None


def missing(columns: Sequence[str]) -> list[str]:
    return [choices[0] for choices in _NEEDS if not any(name.lower() in columns for name in choices)]
