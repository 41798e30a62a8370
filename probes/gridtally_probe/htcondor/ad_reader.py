"""Turns the text of one ad into a reading, or into a reject that can be read again later."""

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
# Secrets are sought anywhere in a line, as damage can join two lines and JSON can put an ad on one.
_SECRET = re.compile(
    r'(?:environment|env|claimids?)"? *[=:] *(?:"(?:\\.|[^"\\\n])*+"(?=,"|,?$)|.*)', re.I | re.M
)
_SECRET_ELEMENT = re.compile(
    r'<a n="\w*(?:environment|env|claimids?)"[^>]*>\s*(?:<\w+>[^<]*)?', re.IGNORECASE
)
_SECRET_LINE = re.compile(r"\n\w*(?:environment|env|claimids?) *=.*", re.IGNORECASE)
# This matches the long form, JSON and XML. Something must follow the value, or it may be truncated.
_ID_ATTRIBUTE = re.compile(
    r'(?:^|")(ClusterId|ProcId|QDate|GlobalJobId)(?: *= *|" *: *|">\s*<[is]>)'
    r'"?([^\s"<,}]{1,300})(?:[\s",}]|</)',
    re.IGNORECASE | re.MULTILINE,
)


def read_raw_ad(
    builder: RecordBuilder, raw_ad: RawAd, name: str, kind: AdKind | None = None, now: int = 0
) -> list[Reading]:
    """Returns one reading, or two if a truncated ad ran into the next."""
    if raw_ad.too_long:
        return [reject_truncated_ad(builder, raw_ad, name)]
    text = raw_ad.body.decode("utf-8", "replace")
    if "\r" in text:
        text = text.replace("\r\n", "\n").removesuffix("\r")
    banner = raw_ad.banner.decode("utf-8", "replace")
    ad = builder.parser.parse(text, raw_ad.line_count)
    if not ad.searched or not holds_several_ads(ad):
        return [read_ad(builder, ad, banner, f"{name}:{raw_ad.line}", kind, now)]
    if not banner and (kind or not raw_ad.end):
        reason = "several ads run together: import the files one by one, or their folder"
        return [reject_ad(builder, text, f"{name}:{raw_ad.line}", reason)]
    # A full disk or a crash leaves half an ad, which runs into the next.
    truncated_text, text, is_certain = split_last_ad(text, builder.attribute_pattern)
    line = raw_ad.line + truncated_text.count("\n")
    ad, place = Ad(text, builder.attribute_pattern), f"{name}:{line}"
    if is_certain or not (kind or ad_kind(ad, banner)):
        last_reading = read_ad(builder, ad, banner, place, kind, now)
    else:
        last_reading = reject_ad(
            builder, text, place, "the ad follows one that is cut off, and its start is unclear"
        )
    return [reject_ad(builder, truncated_text, f"{name}:{raw_ad.line}", CUT_OFF), last_reading]


def reject_truncated_ad(builder: RecordBuilder, raw_ad: RawAd, name: str) -> Reject:
    reason = TOO_LONG if raw_ad.too_long else CUT_OFF
    return reject_ad(builder, raw_ad.body.decode(errors="replace"), f"{name}:{raw_ad.line}", reason)


def read_ad(
    builder: RecordBuilder, ad: Ad, banner: str, place: str, kind: AdKind | None = None, now: int = 0
) -> Reading:
    if not (banner or kind or ad.exported or has_all_attributes(ad.text)):
        ad.exported = frozenset(attribute_names(ad.text))  # The export had only some attributes.
    kind = kind or ad_kind(ad, banner)
    if kind is None:
        return _NOT_A_JOB
    banner_time = _CURRENT_TIME.search(banner) if kind is EPOCH else None
    try:
        return builder.record(ad, kind, int(banner_time[1]) if banner_time else now)
    except BadAdError as error:
        reread_context = {
            "kind": kind.value,
            "banner": banner,
            "columns": " ".join(sorted(ad.exported or ())),
        }
        return reject_ad(builder, ad.text, place, str(error), reread_context)


def _identify(builder: RecordBuilder, text: str) -> tuple[str, int]:
    """Returns a rejected ad's local id and submit time, if they are readable and unambiguous."""
    values: dict[str, str] = {}
    for name, value in _ID_ATTRIBUTE.findall(text):
        if values.setdefault(name.lower(), value) != value:
            return "", 0
    global_id = values.get("globaljobid", "")
    # In alphabetical order ProcId and QDate come late, and GlobalJobId has them too.
    if parts := re.fullmatch(r".*#(\d+)\.(\d+)#(\d{10})", global_id):
        from_global_id = dict(zip(("clusterid", "procid", "qdate"), parts.groups(), strict=True))
        values = from_global_id | values if values.get("clusterid", parts[1]) == parts[1] else values
    numbers = {name: int(value) for name, value in values.items() if value.isdecimal() and len(value) < 19}
    if "clusterid" not in numbers or "procid" not in numbers:
        return "", 0
    local_id, submitted = f"{numbers['clusterid']}.{numbers['procid']}", numbers.get("qdate", 0)
    if not builder.options.cluster:
        builder.learn_schedd(global_id, local_id)
    return local_id, submitted if submitted < LATEST_TIME else 0


def reject_ad(
    builder: RecordBuilder, text: str, place: str, reason: str, reread_context: dict[str, str] | None = None
) -> Reject:
    """Makes a reject, without the ad's environment and claim ids.

    `reread_context` is given only for a complete ad, so that part of an ad is never charged when it is read
    again.
    """
    local_id, submit_time = _identify(builder, text + "\n" if reread_context else text)
    content = _SECRET.sub("", _SECRET_ELEMENT.sub("", _SECRET_LINE.sub("", text))).strip("\n").encode()
    options = builder.options
    context = {
        "origin": Origin.Name(builder.origin),
        "cluster": options.cluster or "",
        "machine_attributes": ",".join(options.machine_attributes),
        "job_attributes": ",".join(options.job_attributes),
        **vars(builder.slot_attributes),
        **(reread_context if reread_context and len(content) <= MAX_REJECT_BYTES else {}),
    }
    return Reject(
        site=options.site,
        cluster=builder.schedd,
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
    """Reads a stored reject again. A truncated ad stays rejected until a complete report replaces it."""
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
    slot_attributes = SlotAttributes(
        **{key: context[key] for key in vars(SlotAttributes()) if key in context}
    )
    builder = RecordBuilder(options, slot_attributes, Origin.Value(context.get("origin", "ORIGIN_FILE")))  # type: ignore[arg-type]
    builder.schedd = builder.schedd or reject.cluster
    ad = Ad("\n" + reject.content.decode(errors="replace"), builder.attribute_pattern)
    ad.exported = frozenset(context.get("columns", "").split()) or None
    yield read_ad(builder, ad, context.get("banner", ""), reject.place, AdKind(context["kind"]))
