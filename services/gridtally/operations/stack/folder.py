"""Reads and writes a stack's files in HOME/stack: its plan, passwords, logs and process records."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from gridtally.operations.stack.kafka_logins import BROKER_USER, SERVICE_USER, scram_login
from gridtally.operations.stack.processes import ProcessIdentity, Program, stop
from gridtally.operations.stack.servers import HOST
from gridtally.settings.servers import KafkaSettings, OpenSearchSettings

JAVA_SERVERS = ("kafka", "opensearch")
SUPERVISOR = "supervisor"


class StackPlan(BaseModel, frozen=True):
    """The plan lists what the supervisor runs. It outlasts `down`, so the next `up` gets the same ports."""

    format_version: Literal[1] = 1
    workers: int = 1
    isolated: bool = False
    """True means that OpenSearch has a network of its own."""
    ports: dict[str, int] = {}
    programs: dict[str, Program] = {}

    @property
    def names(self) -> list[str]:
        return [*JAVA_SERVERS, *(f"worker-{number + 1}" for number in range(self.workers)), "server"]

    def address(self, name: str) -> str:
        return f"{HOST}:{self.ports[name]}" if name in self.ports else ""


class StackFolder:
    def __init__(self, home: Path) -> None:
        self.home = home.resolve()
        self.path = self.home / "stack"
        self.settings = self.path / "settings.yaml"
        self.address = self.path / "address"
        self.plan_file = self.path / "plan.json"
        self._secrets = self.path / "secrets"
        self.broker_password = self._secrets / "kafka-broker.password"
        self.kafka_password = self._secrets / "kafka.password"
        self.opensearch_password = self._secrets / "opensearch.password"
        self.passwords = (self.broker_password, self.kafka_password, self.opensearch_password)
        self._logs = self.path / "logs"
        self._records = self.path / "run"
        self.opensearch_socket = self._records / "opensearch.sock"

    def create(self) -> None:
        # Root's servers have to pass through, where root may not mount their folders elsewhere.
        modes = {self.path: 0o711 if os.geteuid() == 0 else 0o700}
        for path, mode in (modes | dict.fromkeys((self._logs, self._records, self._secrets), 0o700)).items():
            path.mkdir(mode=mode, parents=True, exist_ok=True)
            path.chmod(mode)

    def kafka(self, plan: StackPlan) -> KafkaSettings:
        login = scram_login(SERVICE_USER, self.kafka_password)
        return KafkaSettings.model_validate({"bootstrap": plan.address("kafka"), **login})

    def kafka_as_broker(self, plan: StackPlan) -> KafkaSettings:
        """This login sends its password, so use it only on a port that the broker is known to hold."""
        login = {"sasl_user": BROKER_USER, "sasl_password_file": str(self.broker_password)}
        return self.kafka(plan).model_copy(update=login | {"sasl_mechanism": "PLAIN"})

    def opensearch(self) -> OpenSearchSettings:
        # The host's name is reserved, so a program that overlooks the socket reaches nobody.
        return OpenSearchSettings(url="http://opensearch.invalid", socket_file=str(self.opensearch_socket))

    def log(self, name: str) -> Path:
        return self._logs / f"{name}.log"

    def plan(self) -> StackPlan:
        """A missing or damaged plan counts as empty, because `up` can make it again."""
        try:
            return StackPlan.model_validate_json(self.plan_file.read_bytes())
        except (FileNotFoundError, ValidationError):
            return StackPlan()

    def record(self, name: str, pid: int) -> ProcessIdentity:
        identity = ProcessIdentity.of(pid)
        write_private_file(self._records / f"{name}.json", identity.model_dump_json())
        return identity

    def recorded_processes(self) -> dict[str, ProcessIdentity]:
        """Returns the last process that was started under each name, even if it has ended."""
        processes = {}
        for path in self._records.iterdir() if self._records.exists() else ():
            # Only a power cut leaves a record empty, and that ended its process too.
            with contextlib.suppress(FileNotFoundError, ValidationError):
                if path.suffix == ".json":
                    processes[path.stem] = ProcessIdentity.model_validate_json(path.read_bytes())
        return processes

    def running_processes(self) -> dict[str, ProcessIdentity]:
        recorded = self.recorded_processes()
        return {name: identity for name, identity in recorded.items() if identity.running_process()}

    def forget_processes(self) -> None:
        for path in self._records.glob("*"):
            path.unlink()


def stop_services(services: Mapping[str, ProcessIdentity]) -> None:
    """Stops the workers before Kafka and OpenSearch, so that they can finish their work and commit it."""
    stop([identity for name, identity in services.items() if name not in JAVA_SERVERS])
    stop([identity for name, identity in services.items() if name in JAVA_SERVERS])


def write_private_file(path: Path, text: str) -> None:
    """Replaces the file in one step, so that readers see the old content or the new."""
    partial = path.with_name(f"{path.name}.partial")
    partial.touch(mode=0o600)
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)
