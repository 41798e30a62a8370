import gzip
import os
import threading
from datetime import UTC

import pytest

from gridtally_probe import files
from gridtally_probe.batching import truncate_reject
from gridtally_probe.errors import InputError
from gridtally_probe.reading import ReadOptions, unpacked
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord
from tests.probe.rig import DATA

OPTIONS = ReadOptions("idris", UTC, cluster="jz")
SAMPLES = [DATA / "acceptance/idracct/jobs.sacct", DATA / "htcondor/epoch_history.20261225T162639"]


def read(path, progress=None):
    return list(unpacked(files.read_file(str(path), OPTIONS, progress)))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_gzip_through_a_pipe_reads_like_the_file(sample, tmp_path):
    packed, pipe, progress = gzip.compress(sample.read_bytes()), tmp_path / "pipe", []
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[packed], daemon=True).start()
    expected = read(sample)
    assert any(isinstance(reading, UsageRecord) for reading in expected)
    assert read(pipe, progress.append) == expected
    assert sum(progress) == len(packed)


@pytest.mark.parametrize("content", [b"", b"\r\n \n", b"\xef\xbb\xbf", gzip.compress(b"", mtime=0)])
def test_an_empty_file_gives_nothing(content, tmp_path):
    (tmp_path / "file").write_bytes(content)
    assert read(tmp_path / "file") == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Dear colleague,\n", "not recognised.*Dear colleague.*sacct -P"),
        (gzip.compress(SAMPLES[1].read_bytes())[:-100], "damaged or cut short"),
        (b"\x1f\x8bnot gzip at all", "damaged or cut short"),
    ],
    ids=["prose", "cut gzip", "false gzip"],
)
def test_an_unusable_file_is_named_with_the_cause(content, message, tmp_path):
    (tmp_path / "jobs").write_bytes(content)
    with pytest.raises(InputError, match=f"jobs: .*{message}"):
        read(tmp_path / "jobs")


def test_a_decompression_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FREE_UNPACKED_BYTES", 2**20)
    (tmp_path / "bomb").write_bytes(gzip.compress(SAMPLES[0].read_bytes() + (b" " * 9999 + b"\n") * 1000))
    with pytest.raises(InputError, match="over 400 times"):
        read(tmp_path / "bomb")


def test_folders_are_walked_in_order_without_hidden_files_or_loops(tmp_path):
    for name in ("b/2", "b/1", "a", "c", "b/.history.1.0.tmp", ".git/x"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert files.list_files(["-", str(tmp_path)]) == [
        "-",
        *(str(tmp_path / n) for n in ("a", "b/1", "b/2", "c")),
    ]
    with pytest.raises(InputError, match="absent: No such file"):
        files.list_files([str(tmp_path / "absent")])


def test_a_reject_is_read_again_by_its_own_reader_unless_it_was_cut(tmp_path):
    header, row = SAMPLES[0].read_bytes().splitlines()[:2]
    (tmp_path / "jobs").write_bytes(b"\n".join([header, row, row.replace(b"|77057|", b"|7x057|"), b""]))
    good, reject = read(tmp_path / "jobs")
    reject.content = reject.content.replace(b"|7x057|", b"|77057|")
    assert list(files.reread(reject)) == [good]
    reject.content += b" " * 300_000
    with pytest.raises(InputError, match="only the start"):
        files.reread(truncate_reject(reject))
    with pytest.raises(InputError, match="'poem'"):
        files.reread(Reject(content_format="poem"))
