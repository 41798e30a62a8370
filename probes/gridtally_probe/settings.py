"""Loads the probe's settings file, and creates the scheduler source and the sender that it describes."""

import dataclasses
import difflib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import msgspec
import tzlocal

from gridtally_probe.errors import InputError, KeyPath
from gridtally_probe.htcondor.polling import HTCondorSource
from gridtally_probe.htcondor.settings import HTCondorSettings
from gridtally_probe.kafka import DEFAULT_PREFIX, KafkaAccess, KafkaSender
from gridtally_probe.private_files import read_secret
from gridtally_probe.reading import ReadOptions, Source
from gridtally_probe.rpc import Connection, Tls
from gridtally_probe.senders import Sender, ServerSender
from gridtally_probe.slurm.polling import SlurmSource
from gridtally_probe.slurm.settings import SlurmSettings
from gridtally_probe.storage.polling import StorageSettings, StorageSource
from gridtally_probe.yaml_files import YamlFile

DEFAULT_PATH = "/etc/gridtally/probe.yaml"
MAX_SETTINGS_BYTES = 64 * 1024


@dataclass(frozen=True)
class SpoolSettings:
    directory: str = "/var/lib/gridtally-probe"
    limit_mib: Annotated[float, msgspec.Meta(gt=0, le=2**30)] = 1024

    @property
    def limit_bytes(self) -> int:
        return max(1, int(self.limit_mib * 2**20))


@dataclass(frozen=True)
class KafkaSettings(KafkaAccess):
    prefix: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9._-]+$")] = DEFAULT_PREFIX


@dataclass(frozen=True)
class ServerSettings:
    address: str
    token_file: str | None = None
    tls: Tls | None = None
    allow_cleartext_token: bool = False


@dataclass(frozen=True)
class Settings:
    site: str
    cluster: str | None = None
    format_version: Literal[1] = 1
    timezone: str | None = None
    poll_seconds: Annotated[int, msgspec.Meta(ge=1, le=86_400)] = 60
    snapshot_seconds: Annotated[int, msgspec.Meta(ge=0)] = 300
    association_seconds: Annotated[int, msgspec.Meta(ge=0, le=86_400)] = 300
    machine_attributes: tuple[str, ...] = ()
    job_attributes: tuple[str, ...] = ()
    spool: SpoolSettings = SpoolSettings()
    kafka: KafkaSettings | None = None
    server: ServerSettings | None = None
    slurm: SlurmSettings | None = None
    htcondor: HTCondorSettings | None = None
    storage: StorageSettings | None = None
    """This probe reports stored data instead of jobs. It polls once an hour by default."""

    def __post_init__(self) -> None:
        for key, name in (("site", self.site), ("cluster", self.cluster)):
            if name is not None and ("/" in name or not name.strip() or not name.isprintable()):
                raise InputError(f"{key}: {name!r} cannot be a name: it must be printable, without a slash")
        if self.slurm and self.htcondor:
            raise InputError("slurm and htcondor: a probe reads one scheduler; run one probe for each")
        if self.storage and (self.slurm or self.htcondor):
            raise InputError("storage: a probe reads a scheduler or storage; run one probe for each")
        if (self.slurm or self.htcondor) and not self.cluster:
            raise InputError("cluster: is missing. Give the name of the Slurm cluster or the HTCondor schedd")
        self.zone()

    def zone(self) -> tzinfo:
        try:
            return ZoneInfo(self.timezone) if self.timezone else tzlocal.get_localzone()
        except (KeyError, ValueError, OSError) as error:
            name = repr(self.timezone) if self.timezone else "the host's zone"
            raise InputError(f"timezone: {name} is not known. Use a name such as Europe/Paris") from error

    def source_name(self) -> str:
        kind = "Slurm" if self.slurm else "storage" if self.storage else "HTCondor"
        return f"{self.site}/{self.cluster} ({kind})"

    def read_options(self) -> ReadOptions:
        return ReadOptions(
            site=self.site,
            timezone=self.zone(),
            cluster=self.cluster,
            machine_attributes=self.machine_attributes,
            job_attributes=self.job_attributes,
        )

    def source(self) -> Source:
        if self.slurm:
            return SlurmSource(self.slurm, self.read_options())
        if self.htcondor:
            return HTCondorSource(self.htcondor, self.read_options())
        if self.storage:
            return StorageSource(self.storage, self.read_options())
        raise InputError("the settings name no scheduler: add a `slurm:` or an `htcondor:` section")

    def sender(self) -> Sender:
        """Returns a sender to Kafka if that is configured, and otherwise to the server."""
        if self.kafka:
            return KafkaSender(self.kafka, self.kafka.prefix, site=self.site)
        if self.server:
            return ServerSender(self.connection())
        raise InputError("the settings name nowhere to send to: add a `kafka:` or a `server:` section")

    def connection(self) -> Connection:
        """Connects to the server. GRIDTALLY_TOKEN is used only if the settings name no token file."""
        if not (server := self.server):
            raise InputError("this needs Gridtally's server: give --server, or a `server:` section")
        token = read_secret(server.token_file, "token") if server.token_file else os.getenv("GRIDTALLY_TOKEN")
        return Connection(
            server.address, token, server.tls, allow_cleartext_token=server.allow_cleartext_token
        )


def load(path: str) -> Settings:
    try:
        with Path(path).open("rb") as stream:
            file = YamlFile(stream.read(MAX_SETTINGS_BYTES + 1), path, MAX_SETTINGS_BYTES, typed=True)
    except OSError as error:
        unnamed = path == DEFAULT_PATH and isinstance(error, FileNotFoundError)
        remedy = ". Write it, or name another with --settings or GRIDTALLY_PROBE_SETTINGS" if unnamed else ""
        raise InputError(f"{path}: {error.strerror}{remedy}") from error
    data = file.data
    if not isinstance(data, dict):
        raise InputError(f"{path}: should hold keys and values, starting with `site:`")
    for key_path, cause in _unknown_keys(data, msgspec.inspect.type_info(Settings), ()):
        raise InputError(file.message(key_path, cause))
    # A bare `slurm:` asks for that scheduler with its defaults.
    data |= {key: {} for key in ("slurm", "htcondor", "spool") if data.get(key, True) is None}
    if "storage" in data:
        data = {"cluster": "storage", "poll_seconds": 3600, "snapshot_seconds": 0} | data
    if isinstance(data.get("server"), dict) and isinstance(tls := data["server"].get("tls"), bool):
        data["server"]["tls"] = {} if tls else None
    try:
        return msgspec.convert(data, Settings, strict=False)
    except msgspec.ValidationError as error:
        cause, _, key = str(error).partition(" - at `$.")
        message = file.message(tuple(key.rstrip("`").split(".")), cause) if key else f"{path}: {cause}"
        raise InputError(message) from error
    except (InputError, ValueError, OSError) as error:
        raise InputError(f"{path}: {error}") from error


def _unknown_keys(data: object, kind: msgspec.inspect.Type, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    """Finds misspelt keys, which msgspec would silently ignore in dataclasses."""
    if isinstance(kind, msgspec.inspect.UnionType):
        for member in kind.types:
            yield from _unknown_keys(data, member, path)
    elif isinstance(kind, msgspec.inspect.DataclassType) and isinstance(data, dict):
        fields = {field.name: field.type for field in kind.fields}
        for key, value in data.items():
            if key in fields:
                yield from _unknown_keys(value, fields[key], (*path, key))
            else:
                similar = difflib.get_close_matches(key.lower(), fields, 1)
                hint = f"Did you mean {similar[0]}?" if similar else f"The keys are {', '.join(fields)}"
                yield (*path, key), f"unknown key. {hint}"


def with_destination(settings: Settings, kafka: str | None, server: str | None) -> Settings:
    """Returns the settings with other Kafka or server addresses, but the same credentials."""
    if kafka:
        kafka_settings = dataclasses.replace(settings.kafka or KafkaSettings(kafka), bootstrap=kafka)
        settings = dataclasses.replace(settings, kafka=kafka_settings)
    if server:
        server_settings = dataclasses.replace(settings.server or ServerSettings(server), address=server)
        settings = dataclasses.replace(settings, server=server_settings)
    return settings
