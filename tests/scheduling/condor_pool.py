"""A real HTCondor pool of one host on loopback, with 64 invented cores and two invented GPUs."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.servers import wait_for

CONFIGURATION = """
BIN = $(RELEASE_DIR)/bin
SBIN = $(RELEASE_DIR)/sbin
LIBEXEC = $(RELEASE_DIR)/libexec/condor
LOCK = $(LOCAL_DIR)/lock
LOCAL_CONFIG_DIR = $(LOCAL_DIR)/config.d
CREATE_LOCKS_ON_LOCAL_DISK = false
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD
NETWORK_INTERFACE = 127.0.0.1
BIND_ALL_INTERFACES = false
ENABLE_IPV6 = false
NO_DNS = true
DEFAULT_DOMAIN_NAME = example.org
NETWORK_HOSTNAME = ap01.example.org
UID_DOMAIN = example.org
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = 127.0.0.1:0
COLLECTOR_ADDRESS_FILE = $(LOG)/.collector_address
USE_SHARED_PORT = false
CONDOR_DEVELOPERS = NONE
CONDOR_DEVELOPERS_COLLECTOR = NONE
MAIL = /bin/true
ENABLE_KERNEL_TUNING = false
BASE_CGROUP =
DOCKER =
SINGULARITY =
ENABLE_URL_TRANSFERS = false
RUNBENCHMARKS = false
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
ALLOW_READ = *
ALLOW_WRITE = *
ALLOW_DAEMON = *
ALLOW_NEGOTIATOR = *
ALLOW_ADMINISTRATOR = *
NEGOTIATOR_INTERVAL = 3
NEGOTIATOR_CYCLE_DELAY = 3
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_INTERVAL = 3
SCHEDD_MIN_INTERVAL = 1
UPDATE_INTERVAL = 3
NUM_CPUS = 64
MEMORY = 65536
STARTD_DETECT_GPUS = false
MACHINE_RESOURCE_GPUs = GPU-aaaa0001 GPU-aaaa0002
SLOT_TYPE_1 = cpus=1 memory=128 gpus=1 disk=1% swap=0%
SLOT_TYPE_2 = cpus=4 memory=1024 gpus=0 disk=1% swap=0%
SLOT_TYPE_2_PARTITIONABLE = true
NUM_SLOTS_TYPE_1 = 2
NUM_SLOTS_TYPE_2 = 15
START = TotalSlotGPUs == 0 || TARGET.RequestGPUs =!= undefined
"""


class Pool:
    def __init__(self, prefix, folder):
        self.prefix, self.folder = prefix, folder
        self.settings = {
            "config_directory": str(folder / "config.d"),
            "bin_directory": str(prefix / "bin"),
            "condor_config": str(folder / "condor_config"),
        }
        self.how = {
            "env": {
                "CONDOR_CONFIG": self.settings["condor_config"],
                "PATH": f"{prefix}/bin:{prefix}/sbin:/usr/bin:/bin",
            },
            "cwd": folder,
        }
        # With its own `user=`, subprocess would fork, which gRPC's threads in this process do not survive.
        self.as_owner = (
            [] if os.geteuid() else ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        )

    def run(self, *command, text=None, check=True):
        done = subprocess.run(
            [*self.as_owner, *command], input=text, capture_output=True, text=True, **self.how
        )
        if check and done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        self.said = done.stderr
        return done.stdout

    def submit(self, group, number=1, seconds=600, **keys):
        """Submits jobs that may run for an hour, and returns the id of their cluster."""
        keys = {"executable": "/bin/sleep", "arguments": seconds, "transfer_executable": False} | keys
        keys = {
            "accounting_group": group,
            "allowed_execute_duration": 3600,
            "request_memory": 32,
            "request_disk": 1,
        } | keys
        description = "".join(f"{name} = {value}\n" for name, value in keys.items()) + f"queue {number}\n"
        return self.run("condor_submit", "-terse", "-", text=description).partition(".")[0]

    def values(self, cluster, attribute):
        return self.run("condor_q", cluster, "-af", attribute).splitlines()

    def running(self, cluster):
        return self.values(cluster, "JobStatus").count("2")

    def await_negotiation(self, cycles=3):
        def finished():
            return (self.folder / "log/NegotiatorLog").read_text().count("Finished Negotiation Cycle")

        goal = finished() + cycles
        wait_for(lambda: finished() >= goal, what="the negotiator")


@contextmanager
def running_pool(*lines):
    master = shutil.which("condor_master", path=os.environ["PATH"] + ":/usr/sbin")
    if not master:
        pytest.skip(
            "no condor_master on the PATH: Debian 13 has HTCondor's daemons, Debian 12 and PyPI do not"
        )
    with tempfile.TemporaryDirectory(prefix="condor-", dir="/tmp") as name:
        pool = Pool(Path(master).resolve().parents[1], Path(name))
        for part in ("", "log", "lock", "spool", "execute", "config.d"):
            (pool.folder / part).mkdir(exist_ok=True)
            shutil.chown(pool.folder / part, os.geteuid() or "nobody")
        start = f"RELEASE_DIR = {pool.prefix}\nLOCAL_DIR = {pool.folder}"
        start += f"\nCONDOR_IDS = {pool.folder.stat().st_uid}.{pool.folder.stat().st_gid or 65534}"
        (pool.folder / "condor_config").write_text("\n".join([start, CONFIGURATION, *lines, ""]))
        process = subprocess.Popen([*pool.as_owner, master, "-f"], **pool.how)
        try:
            wait_for(
                lambda: (
                    pool.run("condor_status", "-af", "Name", check=False)
                    and pool.run("condor_q", check=False)
                )
            )
            yield pool
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()
