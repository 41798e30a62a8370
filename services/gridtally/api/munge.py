"""MUNGE credentials, through libmunge. `idracct` starts through this module, so it imports little.

A credential is bound to this service twice. Its payload names the service, so that one made for Slurm
is refused here; and only the server's account can decode it, so that Slurm's cannot accept it.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from gridtally_probe.errors import InputError, UnavailableError, UnknownCallerError

DEFAULT_AUDIENCE = "gridtally"
LIFE_SECONDS = 120

# These numbers come from munge.h.
_TTL, _SOCKET, _UID_RESTRICTION = 4, 8, 9
_DAEMON_ERRORS = (5, 6, 7)  # munged has no memory, has no socket, or timed out.
_FOR_ANOTHER_UID = 18


def encode(server_uid: int, audience: str, socket: str | None) -> str:
    """Returns a credential that is good for one call, because munged decodes it only once."""
    library, credential, payload = _library(), ctypes.c_char_p(), _payload(audience)
    with _context(socket) as context:
        library.munge_ctx_set(context, _TTL, LIFE_SECONDS)
        library.munge_ctx_set(context, _UID_RESTRICTION, ctypes.c_uint(server_uid))
        if status := library.munge_encode(ctypes.byref(credential), context, payload, len(payload)):
            raise UnavailableError(f"MUNGE cannot identify you: {_cause(context, status)}")
    text = (credential.value or b"").decode()
    library.free(credential)
    return text


def decode(credential: str, audience: str, socket: str | None) -> int:
    """Checks a credential, and returns the uid of the user who made it."""
    library, data, size = _library(), ctypes.c_void_p(), ctypes.c_int()
    uid, reader = ctypes.c_uint(), ctypes.c_uint()
    with _context(socket) as context:
        status = library.munge_decode(
            credential.encode(), context, ctypes.byref(data), ctypes.byref(size), ctypes.byref(uid), None
        )
        payload = ctypes.string_at(data, size.value) if data else b""
        library.free(data)
        if status in _DAEMON_ERRORS:
            raise UnavailableError(f"the server cannot ask its munged: {_cause(context, status)}")
        if status == _FOR_ANOTHER_UID:
            raise UnknownCallerError(
                f"the MUNGE credential is for another account; munge_user is the server's, uid {os.geteuid()}"
            )
        if status:
            raise UnknownCallerError(f"the MUNGE credential is refused: {_cause(context, status)}")
        library.munge_ctx_get(context, _UID_RESTRICTION, ctypes.byref(reader))
    if payload != _payload(audience) or reader.value != os.geteuid():
        raise UnknownCallerError("the MUNGE credential was made for another service")
    return uid.value


def _payload(audience: str) -> bytes:
    return f"gridtally/1 {audience}".encode()


@cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libmunge.so.2")
    except OSError as error:
        raise InputError(f"MUNGE is not installed on {os.uname().nodename}: {error}") from error
    library.munge_ctx_create.restype = ctypes.c_void_p
    library.munge_ctx_strerror.restype = library.munge_strerror.restype = ctypes.c_char_p
    return library


@contextmanager
def _context(socket: str | None) -> Iterator[ctypes.c_void_p]:
    library = _library()
    context = ctypes.c_void_p(library.munge_ctx_create())
    try:
        if socket:
            library.munge_ctx_set(context, _SOCKET, os.fsencode(socket))
        yield context
    finally:
        library.munge_ctx_destroy(context)


def _cause(context: ctypes.c_void_p, status: int) -> str:
    text: bytes = _library().munge_ctx_strerror(context) or _library().munge_strerror(status)
    return text.decode(errors="replace")
