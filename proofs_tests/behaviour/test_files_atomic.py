"""Files are replaced whole or not at all, and a bad destination is refused before the work."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from magnet_ref import atomic
from magnet_ref.atomic import atomic_write, check_destinations


def write(path, then=lambda file: None):
    with atomic_write(path) as file:
        file.write(b"new")
        then(file)


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    for name in "ab":
        with pytest.raises(ZeroDivisionError):
            write(tmp_path / name, lambda file: 1 / 0)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old"}


def test_permissions_are_normal_or_kept_and_links_survive(tmp_path):
    (tmp_path / "plain").touch()
    write(tmp_path / "new", lambda file: file.close())
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "plain").stat().st_mode
    (tmp_path / "plain").chmod(0o600)
    (tmp_path / "link").symlink_to("plain")
    write(tmp_path / "link")
    assert (tmp_path / "plain").read_bytes() == b"new"
    assert (tmp_path / "plain").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (["input"], "is the input"),
        (["soft"], "is the input"),
        (["hard"], "is the input"),
        (["out", "./out"], "also the output"),
        (["."], "is a folder"),
        (["new/"], "is a folder"),
        (["absent/out"], "no folder"),
        (["pipe"], "a pipe"),
        (["x" * 300], "too long"),
    ],
)
def test_bad_destinations(tmp_path, monkeypatch, outputs, cause):
    monkeypatch.chdir(tmp_path)
    write("input")
    os.symlink("input", "soft")
    os.link("input", "hard")
    os.mkfifo("pipe")
    check_destinations(["out", None], ["input", None])
    with pytest.raises(ValueError, match=cause):
        check_destinations(outputs, ["input"])
    assert sorted(os.listdir()) == ["hard", "input", "pipe", "soft"]


def test_sigterm_leaves_the_old_file_and_still_ends_the_process(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    code = f"""
import runpy, signal
with runpy.run_path({atomic.__file__!r})["atomic_write"]("a") as file:
    file.write(b"new")
    signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGTERM
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old"}
    write(tmp_path / "a")
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_the_owner_is_kept(tmp_path):
    write(tmp_path / "a")
    os.chown(tmp_path / "a", 1234, 5678)
    write(tmp_path / "a")
    assert ((tmp_path / "a").stat().st_uid, (tmp_path / "a").stat().st_gid) == (1234, 5678)


def test_a_full_disk_is_named_by_its_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*model\.npz"):
        write(tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_a_folder_that_denies_writing_is_asked_once(tmp_path, monkeypatch):
    tries = []

    def denied(path, **_):
        tries.append(path)
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Path, "touch", denied)
    with pytest.raises(ValueError, match="Permission denied"):
        check_destinations([tmp_path / "out"])
    assert len(tries) == 1


def test_files_differ_on_a_drive_without_inode_numbers(tmp_path, monkeypatch):
    for name in "ab":
        write(tmp_path / name)
    real = os.stat

    def without_inode(*args, **more):
        mode, _, *rest = real(*args, **more)
        return os.stat_result((mode, 0, *rest))

    monkeypatch.setattr(os, "stat", without_inode)
    check_destinations([tmp_path / "a"], [tmp_path / "b"])
    with pytest.raises(ValueError, match="is the input"):
        check_destinations([tmp_path / "a"], [tmp_path / "." / "a"])
