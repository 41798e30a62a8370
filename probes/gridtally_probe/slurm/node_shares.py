"""Finds the CPUs and GPUs that a job held on each of its nodes, which only `scontrol show job -d` shows."""

import os
import re
from pathlib import Path

from gridtally_probe.errors import UnavailableError
from gridtally_probe.hostlists import MAX_HOSTS, expand_hosts_uncached
from gridtally_probe.slurm import values
from gridtally_probe.wire.usage_pb2 import Attempt, NodeShare

MAX_LOG_BYTES = 1 << 23
NODE_DETAIL = re.compile(r"\sNodes=(\S+) CPU_IDs=([\d,-]+) Mem=\d+ GRES(?:_IDX)?=(\S*)")

_LOG_NAME = re.compile(r"(\d{1,12})\.(prolog|epilog)")


def add_node_shares(attempt: Attempt, text: str) -> bool:
    """Adds the shares to the attempt if the text names each host once and the totals match. Returns whether
    it did.

    Users can add lines through a job's name but cannot remove any, so this check also defeats forgery.
    """
    try:
        job_hosts = set(expand_hosts_uncached(attempt.hosts))
        shares: list[NodeShare] = []
        host_count = 0
        for nodes, cpu_ids, gres in NODE_DETAIL.findall(text):
            names = expand_hosts_uncached(nodes)
            if (host_count := host_count + len(names)) > MAX_HOSTS:
                return False
            cpus, gpus = values.host_count(f"[{cpu_ids}]"), values.gres(gres).gpus
            shares += (NodeShare(host=name, cpus=cpus, gpus=gpus) for name in names if name in job_hosts)
    except ValueError:
        return False
    if len(shares) != len(job_hosts) or {share.host for share in shares} != job_hosts:
        return False
    # CPU_IDs are always threads, also on nodes whose CPUs Slurm counts as cores.
    threads, surplus = divmod(sum(share.cpus for share in shares), attempt.allocated.cpus)
    if surplus or not threads or any(share.cpus % threads for share in shares):
        return False
    # By the epilog, Slurm has forgotten which GPUs the job had.
    if sum(share.gpus for share in shares) != attempt.allocated.gpus:
        return False
    for share in shares:
        share.cpus //= threads
    attempt.node_shares.extend(shares)
    return True


class HookLogs:
    """Reads the files FOLDER/JOB_ID/UNIX_TIME.prolog and .epilog that deploy/slurm/gridtally-hook writes."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)

    def require(self) -> None:
        """Raises an error if the folder is unreadable. Otherwise jobs sent again would lose their shares."""
        try:
            os.scandir(self.folder).close()
        except OSError as error:
            raise UnavailableError(
                f"the hooks' logs cannot be read: {self.folder}: {error.strerror}"
            ) from error

    def add_shares(self, local_id: str, attempt: Attempt) -> None:
        try:
            logs = [
                (match[2] != "prolog", abs(int(match[1]) - attempt.start_time), path)
                for path in (self.folder / local_id).iterdir()
                if (match := _LOG_NAME.fullmatch(path.name))
            ]
            for *_, path in sorted(logs):
                with path.open(errors="replace") as log:
                    if add_node_shares(attempt, log.read(MAX_LOG_BYTES)):
                        return
        except FileNotFoundError:
            return
        except OSError as error:
            raise UnavailableError(
                f"a hook's log cannot be read: {error.filename}: {error.strerror}"
            ) from error
