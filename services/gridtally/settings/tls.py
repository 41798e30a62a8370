"""Loads the certificates and keys that the settings name."""

import ssl

from gridtally_probe.errors import InputError
from gridtally_probe.private_files import read_credential


def load_identity(context: ssl.SSLContext, cert_file: str, key_file: str) -> None:
    """Loads a certificate and its key. Unlike `ssl`, it names the file that is wrong."""
    read_credential(cert_file, "TLS certificate")
    read_credential(key_file, "TLS key")
    try:
        context.load_cert_chain(cert_file, key_file, password="")
    except ssl.SSLError as error:
        raise InputError(
            f"{cert_file} and {key_file}: not a PEM certificate and its key, without a passphrase"
        ) from error


def load_authority(context: ssl.SSLContext, ca_file: str) -> None:
    read_credential(ca_file, "CA certificate")
    try:
        context.load_verify_locations(ca_file)
    except ssl.SSLError as error:
        raise InputError(f"{ca_file}: not a PEM certificate") from error


def client_context(ca_file: str | None, cert_file: str | None, key_file: str | None) -> ssl.SSLContext:
    """Returns a context that checks the server's name. Without `ca_file` it trusts the host's authorities."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca_file:
        load_authority(context, ca_file)
    else:
        context.load_default_certs()
    if cert_file and key_file:
        load_identity(context, cert_file, key_file)
    return context
