"""Replacing a file keeps what `open` would keep, and loses nothing when it fails."""

import errno
import os
import stat

import pytest

from bloch_nb.nn.files import replacing


def write(path, content=b"new"):
    with replacing(path) as file:
        file.write(content)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("name", ["x" * 229, "x" * 255, "é" * 127, "new/folder/x"], ids=len)
def test_a_new_file_is_as_open_would_make_it(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(f"~/{name}")
    (tmp_path / "plain").write_bytes(b"")
    assert (tmp_path / name).read_bytes() == b"new"
    assert mode_of(tmp_path / name) == mode_of(tmp_path / "plain")


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o755], ids=oct)
def test_the_mode_is_kept_and_never_wider_meanwhile(mode, tmp_path):
    write(path := tmp_path / "x", b"old")
    path.chmod(mode)
    with replacing(path) as file:
        file.write(b"new")
        assert [mode_of(each) & ~mode for each in tmp_path.iterdir()] == [0, 0]
        assert path.read_bytes() == b"old"
    assert (path.read_bytes(), mode_of(path)) == (b"new", mode)


def test_links_are_written_through(tmp_path):
    (first := tmp_path / "first").symlink_to("second")
    (second := tmp_path / "second").symlink_to("elsewhere/real")
    for content in (b"the link dangled", b"it did not"):
        write(first, content)
        assert first.is_symlink() and second.is_symlink()
        assert (tmp_path / "elsewhere/real").read_bytes() == content


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(path)
        assert reader.read() == b"new" and path.is_fifo()


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt(), TypeError()])
def test_a_failure_leaves_the_old_file_and_no_litter(error, tmp_path):
    write(path := tmp_path / "x", b"old")
    with pytest.raises(type(error)), replacing(path) as file:
        file.write(b"half")
        raise error
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["folder", "new/", "file/x", "loop", "x" * 256], ids=len)
def test_errors_name_the_users_path(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("folder")
    os.symlink("loop", "loop")
    write("file")
    with pytest.raises(OSError) as caught:
        write(name)
    assert caught.value.filename == name and sorted(os.listdir()) == ["file", "folder", "loop"]
