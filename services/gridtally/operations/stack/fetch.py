"""Fetches pinned versions of Java, OpenSearch and Kafka once, into a cache that all homes share."""

import asyncio
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import platformdirs
from rich.console import Console

from gridtally.operations.stack.maven import KAFKA_VERSION, fetch_kafka
from gridtally.operations.stack.processes import take_lock
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError

JAVA_VERSION = "21.0.10"
OPENSEARCH_VERSION = "3.5.0"
OPENSEARCH_SHA256 = "e53a821b1dde61e93effdc9db32baa3e9d567d8523c31ef9ec74740aef85f740"
PACKAGES = (f"openjdk=={JAVA_VERSION}", f"opensearch=={OPENSEARCH_VERSION}", "maven 3.9.*")
INVENTORY = "gridtally-inventory-1.json"


@dataclass(frozen=True)
class Software:
    java: Path
    opensearch: Path
    kafka: Path


def cache_folder() -> Path:
    if chosen := os.environ.get("GRIDTALLY_CACHE"):
        return Path(chosen).expanduser().resolve()
    # Root's servers run as another user, who cannot enter root's home.
    if os.geteuid() == 0:
        return Path("/var/cache/gridtally")
    return platformdirs.user_cache_path("gridtally")


def fetch_software(console: Console) -> Software:
    cache = cache_folder()
    prefix = cache / f"opensearch-{OPENSEARCH_VERSION}-java-{JAVA_VERSION}"
    kafka = cache / f"kafka-{KAFKA_VERSION}"
    fetch_once(prefix, lambda target: _fetch_packages(target, prefix, console), console)
    fetch_once(kafka, lambda target: fetch_kafka(target, prefix, console), console)
    return Software(prefix / "lib/jvm/bin/java", prefix / "libexec/opensearch", kafka)


def fetch_once(folder: Path, fill: Callable[[Path], None], console: Console) -> None:
    """Fetches `folder` unless it is complete. `fill` creates a path, and may leave files beside it."""
    if _is_complete(folder):
        return
    scratch = folder.with_name("partial")
    umask = os.umask(0o022)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with take_lock(folder.with_name("fetch.lock"), lambda: console.print("Waiting for another fetch")):
            if _is_complete(folder):
                return
            if folder.exists():
                console.print(f"{folder} has lost files; fetching it again")
                shutil.rmtree(folder)
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                fill(scratch / folder.name)
                _write_inventory(scratch / folder.name).rename(folder)
            finally:
                shutil.rmtree(scratch)
    except OSError as error:
        raise InputError(
            f"cannot fetch into {folder.parent}: {error.strerror}; GRIDTALLY_CACHE names another folder"
        ) from error
    finally:
        os.umask(umask)


def _write_inventory(folder: Path) -> Path:
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    sizes = {str(path.relative_to(folder)): path.stat().st_size for path in files}
    (folder / INVENTORY).write_bytes(msgspec.json.encode(sizes))
    return folder


def _is_complete(folder: Path) -> bool:
    """Hashes are checked on arrival. Sizes catch what a cache cleaner or a power cut did since."""
    try:
        sizes = msgspec.json.decode((folder / INVENTORY).read_bytes())
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (OSError, ValueError):
        return False


def _fetch_packages(target: Path, final: Path, console: Console) -> None:
    import rattler  # Large, and needed on first use only.

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            PACKAGES,
            gateway=rattler.Gateway(cache_dir=target.with_name("index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        # Rattler checks each download against its record's hash.
        (opensearch,) = (record for record in records if record.name.normalized == "opensearch")
        if opensearch.sha256 != bytes.fromhex(OPENSEARCH_SHA256):
            raise GridtallyError(f"{opensearch.url} does not have the pinned SHA-256")
        console.print(f"  {len(records)} packages, {sum(record.size or 0 for record in records) >> 20} MiB")
        await rattler.install(
            records,
            target,
            cache_dir=target.with_name("packages"),
            alternative_target_prefix=final,
            show_progress=console.is_terminal,
        )

    console.print(f"Fetching Java {JAVA_VERSION} and OpenSearch {OPENSEARCH_VERSION} into {final.parent}")
    try:
        asyncio.run(install())
    except GridtallyError:
        raise
    except Exception as error:  # Rattler's errors share no base class.
        raise UnavailableError(f"cannot fetch Java and OpenSearch from conda-forge: {error}") from error
    (target / "libexec/opensearch/plugins").mkdir(exist_ok=True)
