"""A user's folder, and scripts that scribble in it in every way."""

from hypothesis import strategies as st

FILES = ("model.npy", "metrics.csv", "runs/log.txt")
_NAMES = st.sampled_from([*FILES, "new.txt"])
_STEPS = st.sampled_from(
    [
        "with open({0!r}, 'w') as f: f.write('new')",
        "with open({0!r}, 'a') as f: f.write('more')",
        "os.path.exists({0!r}) and os.rename({0!r}, {1!r})",
        "os.path.exists({0!r}) and os.remove({0!r})",
        "os.system('echo child > {0}')",
        "os.system('echo child >> {0}')",
        "os.system('mv {0} {1} 2> /dev/null')",
        "os.system('rm -f {0}')",
    ]
)


def scribbles():
    steps = st.lists(st.builds(str.format, _STEPS, _NAMES, _NAMES), min_size=3, max_size=8)
    return steps.map(lambda lines: "\n".join(["import os", *lines]))


def fill(folder):
    (folder / "runs").mkdir(parents=True)
    for name in FILES:
        (folder / name).write_text(f"the user's {name}")
    return folder


def content_of(folder):
    """Every byte, name and time below a folder."""
    return {
        path: (path.is_file() and path.read_bytes(), path.lstat().st_mtime_ns)
        for path in folder.rglob("*")
    }
