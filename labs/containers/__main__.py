"""python -m labs.containers"""

import json
import tempfile

import click

from gridtally.operations.stack.fetch import OPENSEARCH_VERSION
from gridtally.operations.stack.maven import KAFKA_VERSION
from labs.machines import CLONE, Machine, documented, pause_option
from labs.roots import TESTS, Root, expect, root_options
from tests.servers import software

PACKAGES = (
    *("podman", "aardvark-dns", "catatonit", "crun", "nftables", "docker-cli", "docker-compose"),
    *("ca-certificates", "curl", "dbus", "iproute2", "python3-venv", "systemd-sysv"),
)
DOCKER = "export DOCKER_HOST=unix:///run/podman/podman.sock DOCKER_BUILDKIT=0;"
STAND_INS = {
    "kafka": f"apache/kafka:{KAFKA_VERSION}",
    "opensearch": f"opensearchproject/opensearch:{OPENSEARCH_VERSION}",
}
SERVER = f"{DOCKER} docker compose exec -T server gridtally"


def python_image(folder, mirror):
    """Debian 12 has Python 3.11. With no network, the image must hold what the Dockerfile fetches."""
    root = Root.of("bookworm", folder, mirror)
    root.install("ca-certificates", "curl", "python-is-python3", "python3-venv")
    root.install("--download-only", "fonts-noto-core", "fonts-noto-cjk")
    root.store_wheels()
    return root


def build_stand_ins(machine):
    machine.run(
        "tar -C /mnt/python --exclude ./opt --exclude ./source -c . | podman import -q - python:3.11-slim"
    )
    paths = f"--build-arg SOFTWARE={software().opensearch.parents[1]} --build-arg KAFKA={software().kafka}"
    for target, name in STAND_INS.items():
        machine.run(
            f"podman build -q --pull=never {paths} --target {target} --tag {name} labs/containers/images"
        )


def configure_podman(machine):
    """Containers get no control groups, and ask for no more files and processes than this host allows."""
    files, processes = (int(machine.output(f"ulimit -H{kind} | sed s/unlimited/65536/")) for kind in "nu")
    settings = f"""
        [containers]
        cgroups = "disabled"
        default_ulimits = ["nofile={files}:{files}", "nproc={processes}:{processes}"]
        mounts = ["type=bind,src={software().kafka.parent},dst={software().kafka.parent},ro=true"]
    """
    machine.root.write("/etc/containers/containers.conf", settings)
    override = {"services": {"opensearch": {"ulimits": {"nofile": min(files, 65536)}}}}
    machine.root.write(f"{CLONE}/docker-compose.override.yml", json.dumps(override))
    machine.run("systemctl set-environment BUILDAH_ISOLATION=chroot PODMAN_IGNORE_CGROUPSV1_WARNING=1")
    machine.run("systemctl start podman.socket")


def usage(machine):
    return json.loads(machine.output(f"{SERVER} usage --by project,category --output json"))


def use_compose(machine):
    # Without BuildKit each service would build the same image, so one goes first. Dashboards has no stand-in.
    machine.run(f"{DOCKER} docker compose build --quiet secrets")
    up = documented("streaming.md", "docker compose up").splitlines()[0] + " worker server"
    machine.output(f"{DOCKER} {up}")
    machine.wait_for(f"{SERVER} sources")
    embedded = f"{TESTS}/bin/gridtally --home /root/embedded"
    for gridtally in (SERVER, embedded):
        machine.run(
            f"{gridtally} apply - < examples/2025/site.yaml; {gridtally} import - < examples/2025/jobs.sacct"
        )
    charged = json.loads(machine.output(f"{embedded} usage --by project,category --output json"))
    expect(usage(machine), charged, "the containers charge the same as embedded books")
    home = machine.output(f"{DOCKER} docker compose exec -T server ls /var/lib/gridtally").split()
    expect("books.sqlite" in home, False, "the containers keep no books in SQLite")
    status = "curl --silent --output /dev/null --write-out %{http_code} http://127.0.0.1:9200"
    expect(machine.output(status), "401", "OpenSearch asks for its password")

    machine.run(f"{DOCKER} docker compose down; docker compose up --detach worker server")
    machine.wait_for(f"{SERVER} sources")
    expect(usage(machine), charged, "the books outlast `down` and `up`")
    machine.run(f"""
        {SERVER} stack probe add --site north --password-file /tmp/north.password > /root/north.yaml
        (umask 077; docker compose exec -T server cat /tmp/north.password > /tmp/north.password)
        sed -i s/kafka:19092/127.0.0.1:9092/ /root/north.yaml
        {TESTS}/bin/gridtally-probe send --settings /root/north.yaml examples/north-2026-03.sacct
    """)
    machine.wait_for(f"{SERVER} usage --by month | grep 2026-03")
    click.echo("ok: a probe outside the containers sends to their Kafka")
    restarts = machine.output("podman inspect --format {{.RestartCount}} $(podman ps --all --quiet)")
    expect(set(restarts.split()), {"0"}, "no container has had to restart")
    machine.run(f"{DOCKER} docker compose down --volumes")


def use_testcontainers(machine):
    # Ryuk, which removes the containers of a test that was killed, has no stand-in.
    pytest = f"TESTCONTAINERS_RYUK_DISABLED=true {TESTS}/bin/pytest"
    machine.run(f"{DOCKER} date -Is > /root/before; {pytest} tests/test_docs.py -k 'tutorial and streaming'")
    events = (
        "podman events --stream=false --since $(cat /root/before) --filter event=start --format {{.Image}}"
    )
    started = {image.partition("/")[2] for image in machine.output(events).split()}
    expect(started, set(STAND_INS.values()), "the test's servers were containers")


@click.command()
@root_options
@pause_option
def main(folder, mirror, pause):
    """Build the Dockerfile, and use the Compose file and testcontainers, in a machine of their own."""
    python = python_image(folder, mirror)
    base = Root.of("trixie", folder, mirror)
    base.install(*PACKAGES)
    base.install_tests("testcontainers", "pypdfium2")
    with base.copy() as root, tempfile.TemporaryDirectory(dir=folder) as images:
        mounts = (f"--bind-ro={python.path}:/mnt/python", f"--bind-ro={software().kafka.parent}")
        # Podman cannot keep its layers on the root, which is a layer itself.
        storage = f"--bind={images}:/var/lib/containers"
        # By default, systemd-nspawn filters the calls with which podman gives a container its own keyring.
        with Machine(root, *mounts, storage, "--system-call-filter=@keyring", pause=pause) as machine:
            configure_podman(machine)
            build_stand_ins(machine)
            use_compose(machine)
            use_testcontainers(machine)


if __name__ == "__main__":
    main()
