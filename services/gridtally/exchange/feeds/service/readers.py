"""Lists the feed readers, which `gridtally import` tries before the schedulers' readers."""

from gridtally.exchange.feeds.incoming import apel, gratia, tables
from gridtally.exchange.feeds.incoming.auditor import AuditorReader
from gridtally.exchange.feeds.settings import FeedSettings
from gridtally_probe.files import Reader


def feed_readers(settings: FeedSettings) -> dict[str, Reader]:
    return {
        "APEL job messages": apel,
        "usage-record XML": gratia,
        "AUDITOR JSON": AuditorReader(settings.auditor),
        "the CSV and Parquet of `gridtally export`": tables,
    }
