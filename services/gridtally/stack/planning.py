"""The ports, settings and command lines of one stack."""

import sys

import yaml

from gridtally.settings import load_settings
from gridtally.stack.fetch import Software
from gridtally.stack.folder import Plan, StackFolder, write_whole
from gridtally.stack.processes import Program, free_ports
from gridtally.stack.servers import kafka_program, opensearch_program

PORTS = ("server", "kafka", "opensearch", "kafka-controller", "opensearch-transport")


def write_plan(folder: StackFolder, software: Software, workers: int) -> Plan:
    earlier = folder.plan().ports
    ports = dict(zip(PORTS, free_ports([earlier.get(name, 0) for name in PORTS]), strict=True))
    plan = Plan(workers=workers, ports=ports)
    write_whole(folder.settings, settings_text(folder, plan))
    gridtally = [
        sys.executable,
        "-m",
        "gridtally",
        "--home",
        str(folder.home),
        "--settings",
        str(folder.settings),
    ]
    worker = Program(command=[*gridtally, "worker"], folder=folder.home)
    plan.programs.update(
        dict.fromkeys(plan.names, worker),
        kafka=kafka_program(
            software, folder.path / "kafka", ports["kafka"], ports["kafka-controller"], folder.log("kafka")
        ),
        opensearch=opensearch_program(
            software, folder.path / "opensearch", ports["opensearch"], ports["opensearch-transport"]
        ),
        server=Program(command=[*gridtally, "serve", "--local", plan.address("server")], folder=folder.home),
    )
    write_whole(folder.plan_file, plan.model_dump_json(indent=2))
    return plan


def settings_text(folder: StackFolder, plan: Plan) -> str:
    """The home's settings, with the stack's servers in place of any that they name."""
    servers = {
        "kafka": {"bootstrap": plan.address("kafka")},
        "opensearch": {"url": f"http://{plan.address('opensearch')}"},
    }
    merged = yaml.compose(yaml.safe_dump(servers))
    assert merged
    own = folder.home / "settings.yaml"
    if own.exists():
        load_settings(own)  # A fault is reported against the user's file, not the copy.
        # As nodes, so that each value stays as it was typed.
        if isinstance(root := yaml.compose(own.read_bytes(), yaml.CSafeLoader), yaml.MappingNode):
            merged.value += [(key, value) for key, value in root.value if key.value not in servers]
    return f"# Written by `gridtally stack up`. Edit ../settings.yaml instead.\n{yaml.serialize(merged)}"
