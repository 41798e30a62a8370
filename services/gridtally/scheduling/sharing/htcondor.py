"""Writes sharing as HTCondor configuration: quotas for the negotiator, and flags for each node's startd."""

import re
from collections.abc import Iterable, Iterator, Sequence

from gridtally.scheduling.control.htcondor import REQUESTED_GROUP, ConfigFiles
from gridtally.scheduling.control.quoting import Warn, classad_list, classad_string, config_name, safe_names
from gridtally.scheduling.control.rules import Key, Wanted
from gridtally.values.amounts import count
from gridtally.values.days import apportion
from gridtally_probe.htcondor.records import SlotAttributes
from gridtally_probe.wire.sharing_pb2 import GroupSharing

COMMAND = "sharing publish"
QUOTAS_FILE = "90-gridtally-quotas.conf"
"""HTCondor reads this before the file of `gridtally enforce`, which may take a quota away again."""
NODES_FILE = "91-gridtally-nodes.conf"
EXCLUDED_FILE = "92-gridtally-excluded.conf"

# A claimed slot has an AccountingGroup of its own.
_JOB_GROUP = re.sub(r"\b(?=Acc\w*Group)", "TARGET.", REQUESTED_GROUP)


def wanted_quotas(files: ConfigFiles, groups: Sequence[GroupSharing], warn: Warn) -> dict[Key, Wanted]:
    cpus: dict[str, int] = {}
    for group in groups:
        names = list(safe_names(config_name, sorted(group.quota_weights), warn)) if group.owned_cpus else []
        if names:
            parts = apportion(group.quota_cpus, [group.quota_weights[name] for name in names])
            cpus.update(zip(names, parts, strict=True))
    lines = [f"GROUP_NAMES = $(GROUP_NAMES) {' '.join(cpus)}"]
    for name, quota in cpus.items():
        lines += [f"GROUP_QUOTA_{name} = {quota}", f"GROUP_ACCEPT_SURPLUS_{name} = True"]
    why = ", ".join(f"{name} {quota:,}" for name, quota in cpus.items())
    return files.wanted(QUOTAS_FILE, COMMAND, lines, why) if cpus else {}


def wanted_flags(
    files: ConfigFiles, groups: Sequence[GroupSharing], names: SlotAttributes, warn: Warn
) -> dict[Key, Wanted]:
    """Returns one file for all nodes. A startd finds its kind by its host name, and advertises its flags."""
    owner, shared = config_name(names.owner), config_name(names.shared)
    owners = set(safe_names(classad_string, (group.group for group in groups), warn))
    kinds = [
        (group, is_shared, hosts)
        for group in groups
        for is_shared, nodes in ((False, group.exclusive_nodes), (True, group.shared_nodes))
        if group.group in owners and (hosts := list(safe_names(classad_string, nodes, warn)))
    ]
    lines = [f"GRIDTALLY_JOB_GROUP = splitUserName({_JOB_GROUP})[0]"]
    for number, (group, is_shared, hosts) in enumerate(kinds, 1):
        lines += [
            f"GRIDTALLY_NODES_{number} = {classad_list(hosts)}",
            f"GRIDTALLY_OWNER_{number} = {classad_string(group.group)} /*",
            f"GRIDTALLY_SHARED_{number} = {is_shared} /*",
            f"GRIDTALLY_END_{number} = */",
        ]
        if not is_shared:
            lines += _exclusive_start(number, safe_names(classad_string, group.accounts, warn))
    tests = (
        f'member("$({name})", $(GRIDTALLY_NODES_{number})) ? {number} : '
        for name in ("FULL_HOSTNAME", "HOSTNAME")
        for number in range(1, len(kinds) + 1)
    )
    lines += [
        "# A node that the registry gives no owner is of kind 0, and keeps what the site says.",
        f"GRIDTALLY_WHICH = {''.join(tests)}0",
        "GRIDTALLY_KIND = $INT(GRIDTALLY_WHICH)",
        "# Elsewhere the site's value ends up in a comment, since a macro's default cannot hold quotes.",
        *(
            f"{name} = {_of_this_node(part)} $({name}:undefined) {_of_this_node('END')}"
            for name, part in ((owner, "OWNER"), (shared, "SHARED"))
        ),
        f"STARTD_ATTRS = $(STARTD_ATTRS) {owner} {shared}",
        "START = ($(START:True)) && ($(GRIDTALLY_START_$(GRIDTALLY_KIND):True))",
        f"SYSTEM_JOB_MACHINE_ATTRS = $(SYSTEM_JOB_MACHINE_ATTRS) {owner} {shared}",
        "# Jobs fill their group's exclusive slots first, which leaves the shared ones to others.",
        "NEGOTIATOR_PRE_JOB_RANK = ($(NEGOTIATOR_PRE_JOB_RANK:0)) + "
        f"(MY.{shared} =?= false && MY.RemoteOwner =?= undefined ? 1000000000 : 0)",
    ]
    exclusive, open_to_all = (
        sum(len(hosts) for _, flag, hosts in kinds if flag == sharing) for sharing in (False, True)
    )
    why = f"{count(exclusive, 'exclusive node')}, {open_to_all:,} shared"
    return files.wanted(NODES_FILE, COMMAND, lines, why) if kinds else {}


def _of_this_node(part: str) -> str:
    return f"$(GRIDTALLY_{part}_$(GRIDTALLY_KIND))"


def _exclusive_start(number: int, accounts: Iterable[str]) -> Iterator[str]:
    yield f"GRIDTALLY_ACCOUNTS_{number} = {classad_list(accounts)}"
    spellings = ("$(GRIDTALLY_JOB_GROUP)", 'replace("[.].*", $(GRIDTALLY_JOB_GROUP), "")')
    tests = (f"member({spelling}, $(GRIDTALLY_ACCOUNTS_{number}))" for spelling in spellings)
    # START must not be false without a job: if IS_OWNER follows it, the slot goes out of service.
    yield f"GRIDTALLY_START_{number} = TARGET.QDate =?= undefined ? undefined : {' || '.join(tests)}"


def wanted_exclusions(files: ConfigFiles, nodes: Iterable[str], warn: Warn) -> dict[Key, Wanted]:
    """Returns the file that keeps new jobs off bad nodes. It does not affect running jobs."""
    names = sorted(safe_names(classad_string, nodes, warn))
    lines = [
        f"GRIDTALLY_SOUND = !member(MY.Machine, {classad_list(names)})",
        "# The negotiator's part holds even if the node never reads this. The startd's ends reuse of claims.",
        "NEGOTIATOR_SLOT_CONSTRAINT = ($(NEGOTIATOR_SLOT_CONSTRAINT:True)) && $(GRIDTALLY_SOUND)",
        "START = ($(START:True)) && $(GRIDTALLY_SOUND)",
    ]
    return files.wanted(EXCLUDED_FILE, COMMAND, lines, f"excludes {', '.join(names)}") if names else {}
