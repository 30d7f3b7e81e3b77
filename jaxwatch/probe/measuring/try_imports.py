"""Imports the named modules, and prints which libraries that loads and which of them fail."""

import importlib
import importlib.metadata
import json
import re
import sys
import traceback


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def main(*modules: str) -> None:
    versions: dict[str, str] = {}
    for each in importlib.metadata.distributions():  # The first on the path is the one in use.
        versions.setdefault(_canonical(each.metadata["Name"] or ""), each.version)
    providers = importlib.metadata.packages_distributions()

    def library_of(module: str) -> str:
        """An editable install may not say what it provides, and then goes by its name."""
        top = module.partition(".")[0]
        names = map(_canonical, [top, *(name or "" for name in providers.get(top, ()))])
        return next((name for name in names if name and name in versions), "")

    failures, before = {}, set(sys.modules)
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:
            frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
            callers = (library_of(str(frame.f_globals.get("__name__"))) for frame in frames)
            reason = f"{type(error).__name__}: {error}".partition("\n")[0]
            failures[module] = {"through": list(filter(None, callers)), "reason": reason}
    loaded = set(filter(None, map(library_of, {*modules, *(sys.modules.keys() - before)})))
    loaded.update(name for failure in failures.values() for name in failure["through"])
    answer = {"versions": {name: versions[name] for name in sorted(loaded)}, "failures": failures}
    print(f"\n{json.dumps(answer)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
