import re
from datetime import datetime


def in_any_zone(row):
    """Returns a report's row with its times parsed, so that the same moment is equal in any zone."""
    is_time = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}[+-][\d:]{5}").fullmatch
    return {
        key: datetime.fromisoformat(value) if is_time(str(value)) else value for key, value in row.items()
    }
