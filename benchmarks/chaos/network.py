"""Hosts in network namespaces, joined by a router that can lose or delay the packets between any of them.

The router sends disturbed packets to a tunnel device, where a thread counts them, and drops them or hands
them back late. So a sender hears nothing of a partition, and the kernel needs no netem.
"""

import contextlib
import fcntl
import os
import select
import struct
import subprocess
import threading
import time
from collections import deque
from itertools import product
from random import Random

from benchmarks.chaos.namespaces import leave_the_hosts_network

HERE = "here"
"""The run itself, its commands and Gridtally's server are on this host."""
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 1, 0x1000
DETOUR_TABLE = 100
SHARED = "shared"


class Network:
    def __init__(self, hosts, neighbours, cleanup):
        """`neighbours` are hosts that share a namespace, and talk to each other on its loopback."""
        leave_the_hosts_network()
        self.hosts, self._neighbours = [HERE, *hosts, *neighbours], list(neighbours)
        self._namespaces = [HERE, *hosts, SHARED]
        self._pids = {HERE: os.getpid()} | {
            name: _new_namespace(cleanup) for name in ("router", *hosts, SHARED)
        }
        for number, name in enumerate(self._namespaces):
            gateway = f"10.77.{number}.1"
            self._ip(
                "router",
                f"link add to-{name} type veth peer name eth0 netns {self._pids[name]}",
                *(f"address add {gateway}/24 dev to-{name}", f"link set to-{name} up"),
            )
            own = [self.address(host) for host in self.hosts if self._namespace_of(host) == name]
            self._ip(
                name,
                *(f"address add {address}/24 dev eth0" for address in own),
                *("link set lo up", "link set eth0 up", f"route add default via {gateway}"),
            )
        # Local delivery comes first by default, and no rule could then divert it.
        self._ip(
            SHARED, "rule add priority 30000 table local", "rule delete priority 0", "link set lo mtu 1500"
        )
        self._tunnels = [self._open_tunnel(name) for name in ("router", SHARED)]
        self._delay_seconds, self._lost_share = 0, 1
        self.disturbed_packets = 0
        threading.Thread(target=self._relay, daemon=True).start()

    def _open_tunnel(self, namespace):
        tunnel = os.open("/dev/net/tun", os.O_RDWR)
        fcntl.ioctl(tunnel, TUNSETIFF, struct.pack("16sH22x", b"detour", IFF_TUN | IFF_NO_PI))
        self._ip(HERE, f"link set detour netns {self._pids[namespace]}")
        self._ip(namespace, "link set detour up", f"route add default dev detour table {DETOUR_TABLE}")
        self.set_kernel(namespace, "ip_forward=1", "conf.all.rp_filter=0", "conf.detour.rp_filter=0")
        self.set_kernel(namespace, "conf.detour.route_localnet=1", "conf.detour.accept_local=1")
        return tunnel

    def set_kernel(self, host, *settings):
        """These settings of IPv4 belong to the host's namespace alone."""
        subprocess.run(
            [*self.on(host), "sysctl", "-q", *(f"net.ipv4.{text}" for text in settings)], check=True
        )

    def _namespace_of(self, host):
        return SHARED if host in self._neighbours else host

    def address(self, host):
        return f"10.77.{self._namespaces.index(self._namespace_of(host))}.{self.hosts.index(host) + 2}"

    def loopback_address(self, neighbour):
        return f"127.0.0.{self.hosts.index(neighbour) + 2}"

    def give_account(self, neighbour, uid):
        """Makes the account's connections come from the neighbour's address, so that rules can tell them."""
        self._ip(
            SHARED,
            f"route add local 127.0.0.0/8 dev lo src {self.loopback_address(neighbour)} table {uid}",
            f"rule add priority 20000 uidrange {uid}-{uid} table {uid}",
        )

    def on(self, host):
        """Returns the words that run a command on the host."""
        return ["nsenter", f"--net=/proc/{self._pids[self._namespace_of(host)]}/ns/net"]

    def others(self, *hosts):
        return [host for host in self.hosts if host not in hosts]

    def _ip(self, host, *commands):
        subprocess.run(
            [*self.on(host), "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True
        )

    @contextlib.contextmanager
    def disturbed(self, some, others, *, delay_seconds=0, lost_share=1, one_way=False):
        """By default, every packet between the two groups of hosts is lost."""
        rules = {"router": set(), SHARED: set()}
        for source, target in [*product(some, others), *(() if one_way else product(others, some))]:
            if source in self._neighbours and target in self._neighbours:
                place, device, address = SHARED, "lo", self.loopback_address
            else:
                place, device, address = "router", f"to-{self._namespace_of(source)}", self.address
            rules[place].add(f"iif {device} from {address(source)} to {address(target)}")

        def change(verb):
            for place, selectors in rules.items():
                self._ip(
                    place, *(f"rule {verb} priority 1 {rule} table {DETOUR_TABLE}" for rule in selectors)
                )

        self._delay_seconds, self._lost_share, self.disturbed_packets = delay_seconds, lost_share, 0
        change("add")
        try:
            yield
        finally:
            change("delete")

    def _relay(self):
        with contextlib.suppress(OSError):  # The devices vanish when the run ends.
            self._relay_for_ever()

    def _relay_for_ever(self):
        chance, late = Random(0), deque()
        while True:
            wait = max(late[0][0] - time.monotonic(), 0) if late else None
            for tunnel in select.select(self._tunnels, [], [], wait)[0]:
                packet = os.read(tunnel, 2**16)
                self.disturbed_packets += packet[0] >> 4 == 4  # The device's own IPv6 chatter does not count.
                if chance.random() >= self._lost_share:
                    late.append((time.monotonic() + self._delay_seconds, tunnel, packet))
            while late and late[0][0] <= time.monotonic():
                os.write(*late.popleft()[1:])


def _new_namespace(cleanup):
    """Returns the pid of a process that keeps a new namespace until its standard input closes."""
    command = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    keeper = cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    if not keeper.stdout.readline():
        raise OSError("cannot make a network namespace")
    return keeper.pid
