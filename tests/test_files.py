"""What jaxwatch writes without being told the name."""

from jaxwatch.files import write_unasked


def test_only_its_own_unchanged_file_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXWATCH_CACHE_DIR", str(tmp_path / "cache"))
    path = tmp_path / "issue.stablehlo.txt"
    assert [write_unasked(path, content) for content in (b"first", b"second")] == [path, path]
    path.write_bytes(b"edited by the user")
    (tmp_path / "issue-2.stablehlo.txt").symlink_to(tmp_path / "missing")
    assert write_unasked(path, b"third") == tmp_path / "issue-3.stablehlo.txt"
    assert path.read_bytes() == b"edited by the user" and not (tmp_path / "missing").exists()
