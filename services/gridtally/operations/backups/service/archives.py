"""Writes and reads a backup archive, which is a zip file of pages and a manifest of their checksums."""

import hashlib
import time
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from google.protobuf.message import DecodeError
from pydantic import ValidationError

from gridtally.atomic_files import whole_file
from gridtally.exchange.imports.service import CUT_SHORT
from gridtally.ledger.alerts import OUTBOX
from gridtally.ledger.books import JOURNAL, entry_id
from gridtally.ledger.intake.stages import IMPORTS
from gridtally.ledger.journal.entries import read_entry
from gridtally.ledger.store import BOOKS_FORMAT
from gridtally.operations.backups.service.restore import check_page
from gridtally.values.models import StrictModel, describe_errors
from gridtally_probe import __version__
from gridtally_probe.errors import GridtallyError, InputError
from gridtally_probe.reading import run_key
from gridtally_probe.rpc import MAX_MESSAGE_BYTES
from gridtally_probe.wire.backups_pb2 import BackupPage

MANIFEST = "gridtally-backup.json"
RUNS = "runs"
"""The manifest gives pages of runs this kind."""
HISTORY_KINDS = (JOURNAL, IMPORTS.name)


class ArchiveMember(StrictModel):
    name: str
    kind: str
    count: int
    sha256: str


class Manifest(StrictModel):
    format_version: int
    """The books had this stored format when they were backed up."""
    written_by: str
    time: int
    members: tuple[ArchiveMember, ...]

    @property
    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for member in self.members:
            counts[member.kind] += member.count
        return counts


def write_archive(path: Path, pages: Iterable[BackupPage], *, force: bool = False) -> Manifest:
    """Writes the pages to a file that appears whole or not at all, and that only its owner can read.

    Without `force` it replaces only an empty file, or an earlier backup of the same books.
    """
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is not a regular file")
    if path.exists() and path.stat().st_size and not force:
        pages = _if_same_books(path, pages)
    started, members, version = int(time.time()), list[ArchiveMember](), 1
    with whole_file(path, 0o600) as stream, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for page in pages:
            version = max(version, page.format_version)
            if page.runs or page.facts:
                content = page.SerializeToString()
                members.append(_member(f"pages/{len(members):07}.pb", page, content))
                archive.writestr(members[-1].name, content)
        manifest = Manifest(
            format_version=version, written_by=__version__, time=started, members=tuple(members)
        )
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


def _if_same_books(path: Path, pages: Iterable[BackupPage]) -> Iterator[BackupPage]:
    """Yields the pages, and then fails unless the file is an earlier backup of the same books."""
    advice = "so it is not replaced; give another name, or --force"
    try:
        with open_archive(path) as earlier:
            kinds = earlier.manifest.counts
            sample = next(earlier.pages([RUNS] if kinds[RUNS] else None), BackupPage())
            check = SameBooksCheck(earlier.pages(HISTORY_KINDS), sample)
    except GridtallyError as error:
        raise InputError(f"{path}: exists and is not a backup that can be read, {advice}") from error
    is_empty = True
    for page in pages:
        check.see(page)
        is_empty = is_empty and not (page.runs or page.facts)
        yield page
    if not check.has_passed:
        cause = "these books are empty (is --home right?)" if is_empty else "these books lack what it holds"
        raise InputError(f"{path}: is a backup of other books: {cause}, {advice}")


def _member(name: str, page: BackupPage, content: bytes) -> ArchiveMember:
    count = len(page.runs) + len(page.facts)
    return ArchiveMember(
        name=name, kind=page.kind or RUNS, count=count, sha256=hashlib.sha256(content).hexdigest()
    )


class Archive:
    def __init__(self, path: Path, zip_file: zipfile.ZipFile) -> None:
        self._path, self._zip = path, zip_file
        content = self._read(MANIFEST)
        self.digest = hashlib.sha256(content).hexdigest()
        try:
            if (version := msgspec.json.decode(content)["format_version"]) > BOOKS_FORMAT:
                raise InputError(
                    f"{path}: has format {version}; this Gridtally reads up to {BOOKS_FORMAT}. Upgrade it"
                )
            self.manifest = Manifest.model_validate_json(content)
        except ValidationError as error:
            raise self._damage(MANIFEST, describe_errors(error)) from error
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise self._damage(MANIFEST, "it is not a manifest") from error

    def pages(self, kinds: Collection[str] | None = None) -> Iterator[BackupPage]:
        """Yields checked pages in restore order: the journal first, and the outbox of alerts last."""
        rank = {JOURNAL: 0, RUNS: 1, OUTBOX.name: 3}
        entries, read = self.manifest.counts[JOURNAL], 0
        for member in sorted(self.manifest.members, key=lambda member: rank.get(member.kind, 2)):
            if kinds is not None and member.kind not in kinds:
                continue
            content = self._read(member.name)
            try:
                page = BackupPage.FromString(content)
                if _member(member.name, page, content) != member:
                    raise InputError("it does not have the checksum or the size that the manifest gives")
                check_page(page, entries)
                for fact in page.facts if page.kind == JOURNAL else ():
                    if fact.id != entry_id(read := read + 1):
                        raise InputError(f"journal entry {read} is missing")
            except (DecodeError, GridtallyError) as error:
                raise self._damage(member.name, error) from error
            yield page

    def _read(self, name: str) -> bytes:
        try:
            with self._zip.open(name) as stream:
                content = stream.read(MAX_MESSAGE_BYTES + 1)
        except KeyError:
            raise self._damage(name, "it is missing") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
            raise self._damage(name, error) from error
        if len(content) > MAX_MESSAGE_BYTES:
            raise self._damage(name, f"it is larger than the limit of {MAX_MESSAGE_BYTES >> 20} MiB")
        return content

    def _damage(self, name: str, cause: object) -> InputError:
        return InputError(f"{self._path}: cannot be restored: {name}: {cause}")


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        zip_file = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{path}: not a Gridtally backup, or one that was cut short") from error
    with zip_file:
        yield Archive(path, zip_file)


class SameBooksCheck:
    """Checks that the books are a later state of those in an archive."""

    def __init__(self, history: Iterable[BackupPage], sample: BackupPage) -> None:
        """Takes the archive's pages of `HISTORY_KINDS` and one sample page, of runs if it has any."""
        self._unseen = {event for page in history for event in _events(page)}
        # Other documents may have been deleted since, so they count only if there is nothing better.
        self._sample = _keys(sample) if sample.runs or not self._unseen else set()

    def see(self, page: BackupPage) -> None:
        """Ticks off what one page of the books shares with the archive."""
        if self._unseen:
            self._unseen -= _events(page)
        if self._sample and self._sample & _keys(page):
            self._sample = set()

    @property
    def has_passed(self) -> bool:
        """Says whether the books have the archive's whole history and some part of the sample."""
        return not self._unseen and not self._sample


def _events(page: BackupPage) -> set[Hashable]:
    if page.kind == JOURNAL:
        entries = (read_entry(fact.body) for fact in page.facts)
        return {(entry.number, entry.time, entry.source or entry.change.kind) for entry in entries}
    if page.kind == IMPORTS.name:  # An import that is still reading may yet be forgotten.
        return {(fact.id, IMPORTS.decode(fact.body).time) for fact in page.facts if fact.tag != CUT_SHORT}
    return set()


def _keys(page: BackupPage) -> set[Hashable]:
    return {*(run_key(run.record) for run in page.runs), *((page.kind, fact.id) for fact in page.facts)}
