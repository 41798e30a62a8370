"""Formats Unix times for people to read."""

from datetime import UTC, datetime, tzinfo


def iso_time(seconds: int | None, zone: tzinfo | None = None) -> str | None:
    """Formats a time as ISO 8601, by default in this host's zone. An impossible time stays a number."""
    try:
        return datetime.fromtimestamp(seconds, UTC).astimezone(zone).isoformat() if seconds else None
    except (OverflowError, OSError, ValueError):
        return str(seconds)
