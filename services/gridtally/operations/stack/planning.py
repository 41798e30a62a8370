"""Chooses the ports, settings and command lines of one stack."""

import sys

import yaml

from gridtally.operations.stack.fetch import Software
from gridtally.operations.stack.folder import StackFolder, StackPlan, write_private_file
from gridtally.operations.stack.kafka_logins import read_or_create_password, sasl_listeners
from gridtally.operations.stack.processes import Program, free_ports
from gridtally.operations.stack.servers import kafka_program, opensearch_program

PORTS = ("server", "kafka", "opensearch", "kafka-controller", "opensearch-transport", "opensearch-http")
"""The port `opensearch` belongs to the gate. The last two are inside OpenSearch's private network."""


def write_plan(folder: StackFolder, software: Software, workers: int, isolated: bool) -> StackPlan:
    earlier = folder.plan().ports
    ports = dict(zip(PORTS, free_ports([earlier.get(name, 0) for name in PORTS]), strict=True))
    plan = StackPlan(workers=workers, isolated=isolated, ports=ports)
    for password_file in folder.passwords:
        read_or_create_password(password_file)
    write_private_file(folder.settings, settings_text(folder, plan))
    options = ["--home", str(folder.home), "--settings", str(folder.settings)]
    gridtally = [sys.executable, "-m", "gridtally", *options]
    worker = Program(command=[*gridtally, "worker"], folder=folder.home)
    plan.programs.update(
        dict.fromkeys(plan.names, worker),
        kafka=_kafka(folder, software, plan),
        opensearch=_opensearch(folder, software, plan),
        server=Program(command=[*gridtally, "serve", "--local", plan.address("server")], folder=folder.home),
    )
    write_private_file(folder.plan_file, plan.model_dump_json(indent=2))
    return plan


def _kafka(folder: StackFolder, software: Software, plan: StackPlan) -> Program:
    address, password = plan.address("kafka"), read_or_create_password(folder.broker_password)
    listeners = sasl_listeners({"CLIENTS": (address, address)}, plan.address("kafka-controller"), password)
    return kafka_program(
        software, folder.path / "kafka", plan.ports["kafka-controller"], folder.log("kafka"), listeners
    )


def _opensearch(folder: StackFolder, software: Software, plan: StackPlan) -> Program:
    port = plan.ports["opensearch-http"]
    gate = (port, folder.opensearch_socket, plan.ports["opensearch"], folder.opensearch_password)
    options = ["--gate", *map(str, gate), *(["--own-network"] if plan.isolated else [])]
    path, transport_port = folder.path / "opensearch", plan.ports["opensearch-transport"]
    return opensearch_program(software, path, port, transport_port, launcher_options=options)


def settings_text(folder: StackFolder, plan: StackPlan) -> str:
    """Returns the home's settings, with the stack's servers in place of any that they name."""
    servers = {
        "kafka": folder.kafka(plan).model_dump(exclude_unset=True),
        "opensearch": folder.opensearch().model_dump(exclude_unset=True),
    }
    merged = yaml.compose(yaml.safe_dump(servers))
    assert merged
    own = folder.home / "settings.yaml"
    # As nodes, so that each value stays as it was typed.
    root = own.exists() and yaml.compose(own.read_bytes(), yaml.CSafeLoader)
    if isinstance(root, yaml.MappingNode):
        merged.value += [(key, value) for key, value in root.value if key.value not in servers]
    return f"# Written by `gridtally stack up`. Edit ../settings.yaml instead.\n{yaml.serialize(merged)}"
