"""The text of one ad becomes a reading. What cannot be read is kept, so that it can be read again."""

import re
from collections.abc import Iterator
from datetime import UTC

from gridtally_probe.errors import InputError
from gridtally_probe.htcondor.ad_splitting import TOO_LONG, RawAd
from gridtally_probe.htcondor.classad import Ad, BadAdError
from gridtally_probe.htcondor.records import RecordBuilder, SlotAttributes
from gridtally_probe.htcondor.run_times import EPOCH, LATEST_TIME, AdKind, ad_kind
from gridtally_probe.htcondor.truncated_ads import (
    attribute_names,
    has_all_attributes,
    holds_several_ads,
    split_last_ad,
)
from gridtally_probe.reading import RECORDLESS_FORMAT, NotARun, Reading, ReadOptions
from gridtally_probe.wire.usage_pb2 import Origin, Reject

CLASSAD_FORMAT = "classad"
MAX_REJECT_BYTES = 64 * 1024
CUT_OFF = "the ad is cut off"

_NOT_A_JOB = NotARun("an epoch record of a shadow's start or a file transfer")
_CURRENT_TIME = re.compile(r"CurrentTime *= *(\d{1,11})\b", re.ASCII)
# Anywhere in a line: damage can join two lines, and JSON can put an ad on one.
_SECRET = re.compile(
    r'(?:environment|env|claimids?)"? *[=:] *(?:"(?:\\.|[^"\\\n])*+"(?=,"|,?$)|.*)', re.I | re.M
)
_SECRET_ELEMENT = re.compile(
    r'<a n="\w*(?:environment|env|claimids?)"[^>]*>\s*(?:<\w+>[^<]*)?', re.IGNORECASE
)
_SECRET_LINE = re.compile(r"\n\w*(?:environment|env|claimids?) *=.*", re.IGNORECASE)
# In the long form, JSON or XML. Something must follow a value, or it may be cut short.
_ID_ATTRIBUTE = re.compile(
    r'(?:^|")(ClusterId|ProcId|QDate|GlobalJobId)(?: *= *|" *: *|">\s*<[is]>)'
    r'"?([^\s"<,}]{1,300})(?:[\s",}]|</)',
    re.IGNORECASE | re.MULTILINE,
)


def read_raw_ad(
    recorder: RecordBuilder, block: RawAd, name: str, kind: AdKind | None = None, now: int = 0
) -> list[Reading]:
    """What a block holds: one ad, unless it is damaged. `kind` and `now` are given by a live source."""
    if block.too_long:
        return [reject_truncated_ad(recorder, block, name)]
    text = block.body.decode("utf-8", "replace")
    if "\r" in text:
        text = text.replace("\r\n", "\n").removesuffix("\r")
    banner = block.banner.decode("utf-8", "replace")
    ad = recorder.layouts.ad(text, block.lines)
    if not ad.searched or not holds_several_ads(ad):
        return [read_ad(recorder, ad, banner, f"{name}:{block.line}", kind, now)]
    if not banner and (kind or not block.end):
        reason = "several ads run together: import the files one by one, or their folder"
        return [reject_ad(recorder, text, f"{name}:{block.line}", reason)]
    # A full disk or a crash leaves half an ad, which runs into the next.
    half, text, sure = split_last_ad(text, recorder.pick)
    ad, place = Ad(text, recorder.pick), "{}:{}".format(name, block.line + half.count("\n"))
    if sure or not (kind or ad_kind(ad, banner)):
        last = read_ad(recorder, ad, banner, place, kind, now)
    else:
        last = reject_ad(
            recorder, text, place, "the ad follows one that is cut off, and its start is unclear"
        )
    return [reject_ad(recorder, half, f"{name}:{block.line}", CUT_OFF), last]


def reject_truncated_ad(recorder: RecordBuilder, block: RawAd, name: str) -> Reject:
    reason = TOO_LONG if block.too_long else CUT_OFF
    return reject_ad(recorder, block.body.decode(errors="replace"), f"{name}:{block.line}", reason)


def read_ad(
    recorder: RecordBuilder, ad: Ad, banner: str, place: str, kind: AdKind | None = None, now: int = 0
) -> Reading:
    if not (banner or kind or ad.columns or has_all_attributes(ad.text)):
        ad.columns = frozenset(attribute_names(ad.text))  # As with -attributes.
    kind = kind or ad_kind(ad, banner)
    if kind is None:
        return _NOT_A_JOB
    written = _CURRENT_TIME.search(banner) if kind is EPOCH else None
    try:
        return recorder.record(ad, kind, int(written[1]) if written else now)
    except BadAdError as error:
        how = {"kind": kind.value, "banner": banner, "columns": " ".join(sorted(ad.columns or ()))}
        return reject_ad(recorder, ad.text, place, str(error), how)


def _identify(recorder: RecordBuilder, text: str) -> tuple[str, int]:
    """The local id and submit time, as far as they can be read. None for text that names several jobs."""
    values: dict[str, str] = {}
    for name, value in _ID_ATTRIBUTE.findall(text):
        if values.setdefault(name.lower(), value) != value:
            return "", 0
    global_id = values.get("globaljobid", "")
    # In alphabetical order ProcId and QDate come late, and GlobalJobId has them too.
    if parts := re.fullmatch(r".*#(\d+)\.(\d+)#(\d{10})", global_id):
        named = dict(zip(("clusterid", "procid", "qdate"), parts.groups(), strict=True))
        values = named | values if values.get("clusterid", parts[1]) == parts[1] else values
    numbers = {name: int(value) for name, value in values.items() if value.isdecimal() and len(value) < 19}
    if "clusterid" not in numbers or "procid" not in numbers:
        return "", 0
    local_id, submitted = f"{numbers['clusterid']}.{numbers['procid']}", numbers.get("qdate", 0)
    if not recorder.options.cluster:
        recorder.learn_schedd(global_id, local_id)
    return local_id, submitted if submitted < LATEST_TIME else 0


def reject_ad(
    recorder: RecordBuilder, text: str, place: str, reason: str, whole: dict[str, str] | None = None
) -> Reject:
    """`whole` says how to read a complete ad. Part of an ad must never be read as one."""
    local_id, submit_time = _identify(recorder, text + "\n" if whole else text)
    content = _SECRET.sub("", _SECRET_ELEMENT.sub("", _SECRET_LINE.sub("", text))).strip("\n").encode()
    options = recorder.options
    context = {
        "origin": Origin.Name(recorder.origin),
        "cluster": options.cluster or "",
        "machine_attributes": ",".join(options.machine_attributes),
        "job_attributes": ",".join(options.job_attributes),
        **vars(recorder.slot),
        **(whole if whole and len(content) <= MAX_REJECT_BYTES else {}),
    }
    return Reject(
        site=options.site,
        cluster=recorder.schedd,
        place=place,
        reason=reason,
        content=content[:MAX_REJECT_BYTES],
        content_format=CLASSAD_FORMAT,
        context={key: value for key, value in context.items() if value},
        local_id=local_id,
        submit_time=submit_time,
        format_version=RECORDLESS_FORMAT,
    )


def reread(reject: Reject) -> Iterator[Reading]:
    """Reads a stored reject again. Part of an ad stays set aside until a good report supersedes it."""
    if reject.content_format != CLASSAD_FORMAT:
        raise InputError(f"{reject.place}: {reject.content_format!r} is not an HTCondor format")
    context = dict(reject.context)
    if "kind" not in context:
        yield reject
        return
    options = ReadOptions(
        site=reject.site,
        timezone=UTC,
        cluster=context.get("cluster"),
        machine_attributes=tuple(context.get("machine_attributes", "").replace(",", " ").split()),
        job_attributes=tuple(context.get("job_attributes", "").replace(",", " ").split()),
    )
    slot = SlotAttributes(**{key: context[key] for key in vars(SlotAttributes()) if key in context})
    recorder = RecordBuilder(options, slot, Origin.Value(context.get("origin", "ORIGIN_FILE")))  # type: ignore[arg-type]
    recorder.schedd = recorder.schedd or reject.cluster
    ad = Ad("\n" + reject.content.decode(errors="replace"), recorder.pick)
    ad.columns = frozenset(context.get("columns", "").split()) or None
    yield read_ad(recorder, ad, context.get("banner", ""), reject.place, AdKind(context["kind"]))
