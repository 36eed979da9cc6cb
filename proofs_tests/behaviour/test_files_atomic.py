"""Files are replaced whole or not at all, and a bad destination is refused before the work."""

import os

import pytest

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
