"""Unix times as text."""

from datetime import UTC, datetime, tzinfo


def iso_time(seconds: int | None, zone: tzinfo | None = None) -> str | None:
    """ISO 8601, by default in this host's zone. A damaged time that is no date stays a number."""
    try:
        return datetime.fromtimestamp(seconds, UTC).astimezone(zone).isoformat() if seconds else None
    except (OverflowError, OSError, ValueError):
        return str(seconds)
