"""Where the portal is. The books hold its address, as a command may open them without any server."""

import os
import socket

import psutil

from gridtally.books.books import Books
from gridtally.books.sessions import ADDRESSES
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire.portal_pb2 import PortalAddress

FORMAT_VERSION = 1


def announce(books: Books, url: str) -> None:
    """Until this process ends."""
    host, process = socket.gethostname(), psutil.Process()
    address = PortalAddress(
        format_version=FORMAT_VERSION,
        url=url,
        process_id=process.pid,
        process_start_time=_start_time(process),
    )
    name = f"{host}/{process.pid}"
    ended = [other for other, known in ADDRESSES.items(books.store, [host]) if not _is_up(known)]
    ADDRESSES.delete(books.store, ended)
    ADDRESSES.update(books.store, name, lambda _: address, host)


def portal_url(books: Books) -> str:
    """Of this process, else of another on this host."""
    addresses = ADDRESSES.values(books.store, [socket.gethostname()])
    if not (up := [each for each in addresses if _is_up(each)]):
        raise NotFoundError(
            "no portal is running for these books. Start one with `gridtally serve &` or "
            "`gridtally stack up`, and leave `portal.enabled` on"
        )
    return max(up, key=lambda each: each.process_id == os.getpid()).url


def _start_time(process: psutil.Process) -> float:
    """From the host's start, so that setting the clock does not change it."""
    return process.create_time() - psutil.boot_time()


def _is_up(address: PortalAddress) -> bool:
    try:
        process = psutil.Process(address.process_id)
        return (
            process.status() != psutil.STATUS_ZOMBIE
            and abs(_start_time(process) - address.process_start_time) < 2
        )
    except psutil.Error:
        return False
