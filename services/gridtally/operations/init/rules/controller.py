"""Reads partitions, nodes and settings from `scontrol show partition`, `node` and `config`, or slurm.conf."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

from gridtally.ledger.site.registry import Hardware
from gridtally_probe.errors import InputError
from gridtally_probe.hostlists import expand_hosts

_PAIR = re.compile(r"""(?<!\S)(\w+)[ \t]*=(?:"([^"]*)"|(\S*))""")
_SETTING = re.compile(r"(ClusterName|Priority\w+|Include)(?:\s*=\s*|\s+)(.*)", re.I)
PLACE = " place"
"""Under this key, a partition or node has the file and line that it came from."""


@dataclass
class Controller:
    """The keys of settings, and of each partition and node, are in lower case."""

    settings: dict[str, str] = field(default_factory=dict)
    partitions: dict[str, dict[str, str]] = field(default_factory=dict)
    nodes: dict[str, dict[str, str]] = field(default_factory=dict)
    """A key is one node, or in slurm.conf a host list."""

    def read(self, text: str, name: str) -> bool:
        """Takes in a text, and says whether it had anything to take."""
        parts = {"partitionname": self.partitions, "nodename": self.nodes}
        entry: dict[str, str] = {}
        is_known = is_continued = False
        for number, raw in enumerate(text.splitlines(), 1):
            line = raw.partition("#")[0].strip()
            pairs = [
                (key.lower(), quoted or bare) for key, quoted, bare in _PAIR.findall(line.removesuffix("\\"))
            ]
            if pairs and pairs[0][0] in parts:
                known, entry_name = parts[pairs[0][0]], pairs[0][1]
                entry_name = "DEFAULT" if entry_name.upper() == "DEFAULT" else entry_name
                entry = known[entry_name] = known.get("DEFAULT", {}) | known.get(entry_name, {}) | dict(pairs)
                entry[PLACE], is_known = f"{name}:{number}", True
            elif (setting := _SETTING.fullmatch(line)) and not _PAIR.search(setting[2]) and not is_continued:
                self.settings[setting[1].lower()], is_known = setting[2].strip('"'), True
            else:
                # A node's Reason and Comment are free text, and must not replace its real values.
                entry |= dict(pairs[:1] if pairs[:1] and pairs[0][0] in ("reason", "comment") else pairs)
            is_continued = line.endswith("\\")
        return is_known

    def node_shapes(self) -> dict[str, Hardware]:
        """Returns the hardware of each single node."""
        shapes: dict[str, Hardware] = {}
        for names, node in self.nodes.items():
            try:
                if names != "DEFAULT":
                    shapes |= dict.fromkeys(expand_hosts(names), _hardware(node))
            except (ValueError, ArithmeticError):
                raise InputError(f"{node[PLACE]}: cannot read the name or size of {names[:100]}") from None
        return shapes


def _hardware(node: dict[str, str]) -> Hardware:
    def number(*keys: str, default: int = 1) -> int:
        return int(next((node[key] for key in keys if key in node), default))

    threads = number("threadspercore")
    sockets = number("sockets", default=number("boards") * number("socketsperboard"))
    cpus = number("cputot", "cpus", "procs", default=sockets * number("corespersocket") * threads)
    cores = sockets * number("corespersocket") if "corespersocket" in node else max(cpus // threads, 1)
    devices = [device.split(":") for device in re.sub(r"\([^()]*\)", "", node.get("gres", "")).split(",")]
    gpus = sum(int(words[-1]) if words[-1].isdigit() else 1 for words in devices if words[0] == "gpu")
    memory = round(Decimal(node["realmemory"]) / 1024, 3) if number("realmemory") > 1 else None
    # A node may be declared with as many CPUs as cores, whatever its threads.
    return Hardware(cores=cores, cpus_per_core=max(cpus // cores, 1), gpus=gpus, memory_gib=memory)
