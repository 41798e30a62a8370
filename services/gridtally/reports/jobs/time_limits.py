"""Reads a job's time limit as people type it."""

import re


def parse_time_limit(text: str) -> int:
    """Parses a time limit as `sbatch --time` does, or a number with a unit such as 90m."""
    if match := re.fullmatch(r"(\d{1,8}(?:\.\d+)?) ?([smhd])", text.lower()):
        return round(float(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400}[match[2]])
    match = re.fullmatch(r"(?:(\d{1,4})-)?(\d{1,8})(?::(\d\d?))?(?::(\d\d?))?", text)
    if not match:
        raise ValueError("write it as 90m, 12h, 2d, HH:MM:SS or D-HH:MM:SS")
    days, first, second, third = (int(part or 0) for part in match.groups())
    if match[1] or match[4]:
        return ((days * 24 + first) * 60 + second) * 60 + third
    return first * 60 + second
