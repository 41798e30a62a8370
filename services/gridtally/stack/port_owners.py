"""While a service is down, any local user can take its port. Check before sending it a secret."""

from pathlib import Path

LISTENING = "0A"


def listens(uid: int, port: int) -> bool:
    """Whether this user has a TCP socket that listens on the port."""
    for table in Path("/proc/net").glob("tcp*"):
        with table.open() as rows:
            for _, address, _, state, _, _, _, owner, *_ in map(str.split, rows):
                if (state, owner) == (LISTENING, str(uid)) and address.endswith(f":{port:04X}"):
                    return True
    return False
