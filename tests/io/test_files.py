import os
import subprocess
import sys

import pytest

from pppl.io.files import decompressed, replacing

zstd = pytest.importorskip("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def test_a_replaced_file_keeps_its_owner_mode_attributes_and_links(tmp_path):
    (path := tmp_path / "a.md").write_text("old and long")
    path.chmod(0o640)
    os.setxattr(path, "user.tag", b"red")
    owner = 1234 if os.geteuid() == 0 else os.geteuid()
    os.chown(path, owner, -1)
    for content in b"newer", b"new":
        with replacing(path) as stream:
            stream.write(content)
        status = path.stat()
        assert (status.st_uid, status.st_mode & 0o777, os.getxattr(path, "user.tag")) == (owner, 0o640, b"red")
        if content == b"newer":
            os.link(path, tmp_path / "b.md")
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {"a.md": b"new", "b.md": b"new"}


def test_the_draft_of_a_killed_run_is_cleared_and_that_of_a_live_one_is_not(tmp_path):
    code = "import os, sys, pathlib, pppl.io.files as f\nwith f.replacing(pathlib.Path(sys.argv[1])): os._exit(0)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.md"], check=True)
    (live := tmp_path / f".a.md.{os.getppid()}.draft").touch()
    assert len(list(tmp_path.iterdir())) == 2
    with replacing(tmp_path / "a.md"):
        pass
    assert set(tmp_path.iterdir()) == {live, tmp_path / "a.md"}


def test_zstd_with_a_long_window_is_read(tmp_path):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    (path := tmp_path / "a.zst").write_bytes(packer.compress(b"a\n") + packer.flush())
    with path.open("rb") as file:
        assert decompressed(file, path).read() == b"a\n"
