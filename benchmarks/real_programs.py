"""Programs as people write them, each a case file in `programs`. They form their own tier."""

from jaxwatch.probe.bridge import case_files_in, tracked

from ._case_files import SUITE, CaseFileWithFirstCall

for _path in case_files_in(SUITE / "programs"):
    _members: dict[str, object] = {"case_file": f"programs/{_path.name}", "__module__": __name__}
    if _path.stem == "import_jax":
        _members["track_import_time"] = tracked("import", "import_time", "seconds", samples=3)
    globals()[_path.stem] = type(_path.stem, (CaseFileWithFirstCall,), _members)
