"""A family for each case file in the project's `cases` folder, where there is one."""

import re

from jaxwatch.probe.bridge import case_files_in

from ._case_files import SUITE, CaseFileWithEverything

for _path in case_files_in(SUITE.parent / "cases"):
    _name = re.sub(r"\W", "_", _path.stem)
    if _name.startswith("_"):  # asv would take it for private.
        _name = f"case{_name}"
    while _name in globals():
        _name += "_"
    _members = {"case_file": f"../cases/{_path.name}", "__module__": __name__}
    globals()[_name] = type(_name, (CaseFileWithEverything,), _members)
