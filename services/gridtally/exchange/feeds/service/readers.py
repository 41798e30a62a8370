"""Lists the feed readers, which `gridtally import` tries first, and reads a set-aside record again."""

import json
from dataclasses import replace
from io import BytesIO
from zoneinfo import ZoneInfo

from gridtally.exchange.feeds.incoming import apel, gratia, tables
from gridtally.exchange.feeds.incoming.auditor import AuditorReader
from gridtally.exchange.feeds.settings import FeedSettings
from gridtally_probe.errors import InputError
from gridtally_probe.files import Reader
from gridtally_probe.reading import Reading, ReadOptions
from gridtally_probe.wire.usage_pb2 import Reject

FEED_FORMATS = ("apel", "gratia", "auditor", "table")


def feed_readers(settings: FeedSettings) -> dict[str, Reader]:
    return {
        "APEL job messages": apel,
        "usage-record XML": gratia,
        "AUDITOR JSON": AuditorReader(settings.auditor),
        "the CSV and Parquet of `gridtally export`": tables,
    }


def reread_feed(reject: Reject, settings: FeedSettings) -> list[Reading]:
    """Reads a record with its import's cluster and time zone, and with today's settings."""
    context = dict(reject.context)
    try:
        if "timezone" in context:
            options = ReadOptions(reject.site, ZoneInfo(context["timezone"]), context["cluster"] or None)
            return _reread(reject, options, settings)
        # Format 1 kept no options. The cluster's name shows one, and the time zone must make no difference.
        options = ReadOptions(reject.site, ZoneInfo("UTC"), reject.cluster.partition(":")[2])
        readings = _reread(reject, options, settings)
        elsewhere = replace(options, timezone=ZoneInfo("Asia/Tokyo"))
        if options.cluster and readings == _reread(reject, elsewhere, settings):
            return readings
    except (LookupError, ValueError, OSError, RecursionError):
        pass
    raise InputError(f"{reject.place}: its cluster or time zone is not known; import its file again")


def _reread(reject: Reject, options: ReadOptions, settings: FeedSettings) -> list[Reading]:
    content, place = reject.content, reject.place
    if reject.content_format == "apel":
        ending = reject.context.get("ending", "" if reject.reason == apel.UNENDED else "%%")
        return list(apel.read(BytesIO(content + ending.encode()), place, options))
    if reject.content_format == "gratia":
        declaration = f'<?xml version="1.0" encoding="{reject.context.get("encoding") or "UTF-8"}"?>'
        return list(gratia.read(BytesIO(declaration.encode() + content), place, options))
    if reject.content_format == "auditor":
        return list(AuditorReader(settings.auditor).read(BytesIO(content), place, options))
    row = json.loads(content)
    if not isinstance(row, dict) or not all(isinstance(cell, str) for cell in row.values()):
        raise InputError(f"{place}: it is not a row of a table")
    return [tables.read_row(row, place, options)]
