"""Takes from this process, and from all that it starts, the right to write outside a few folders.

As a script it does that and then becomes another command. So it imports only the standard library.
It must run before any thread starts, because Linux restricts only the thread that asks.
"""

import contextlib
import ctypes
import errno
import json
import os
import platform
import struct
import sys
from typing import Any, TypedDict


class Plan(TypedDict):
    """What one process may do. It travels as JSON."""

    protection: str  # A key of GUARDS.
    overlays: list[tuple[str, str, str]]  # A folder, where its changes go, and a work folder.
    writable: list[str]
    is_offline: bool
    variables: dict[str, str]
    start_in: str


_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_REC, _MS_SLAVE = 0x1000, 0x4000, 0x80000
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
_LANDLOCK_CREATE, _LANDLOCK_ADD, _LANDLOCK_RESTRICT = 444, 445, 446
_LANDLOCK_THAT_GUARDS_TRUNCATION = 3
_LANDLOCK_WRITES = 0x7FF2  # Write, remove, make, move and truncate.
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_FILTER = 22, 38, 2
_SOCKET_CALL = {"x86_64": 41, "aarch64": 198}
# Python's audit events that change a file, and which of their arguments are paths.
_CHANGING_EVENTS = {
    "open": (0,), "os.mkdir": (0,), "os.remove": (0,), "os.rmdir": (0,), "os.rename": (0, 1),
    "os.truncate": (0,), "os.chmod": (0,), "os.link": (0, 1), "os.symlink": (1,),
    "shutil.rmtree": (0,),
}  # fmt: skip


def restrict(plan: Plan) -> None:
    """Put a plan into force. Raises OSError where the system does not allow it."""
    GUARDS[plan["protection"]](plan)
    if plan["is_offline"] and can_block_network():
        _forbid_network_sockets()
    os.environ.update(plan["variables"])
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["tempdir"] = None  # It remembers the old TMPDIR.
    os.chdir(plan["start_in"])


def can_block_network() -> bool:
    return sys.platform == "linux" and platform.machine() in _SOCKET_CALL


def _enter_namespace(plan: Plan) -> None:
    """Make every mount read-only, and lay an overlay on each folder that is to look writable."""
    try:
        _call("unshare", _CLONE_NEWNS)
    except PermissionError:
        user, group = os.geteuid(), os.getegid()
        _call("unshare", _CLONE_NEWNS | _CLONE_NEWUSER)
        own = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in own.items():
            with open(f"/proc/self/{name}", "w") as stream:  # noqa: PTH123 pathlib is slow to import.
                stream.write(text)
    _mount("none", "/", flags=_MS_REC | _MS_SLAVE)
    with contextlib.ExitStack() as opened:

        def pinned(path: str) -> str:
            """A name that still leads to the real folder after an overlay has covered it."""
            descriptor = os.open(path, os.O_PATH)
            opened.callback(os.close, descriptor)
            return f"/proc/self/fd/{descriptor}"

        # Without "volatile", the end of each run would wait for the whole disk to be synced.
        layers = "lowerdir={},upperdir={},workdir={},userxattr,volatile"
        mounts = {
            folders[0]: ("overlay", 0, layers.format(*map(pinned, folders)))
            for folders in plan["overlays"]
        }
        mounts |= {path: (pinned(path), _MS_BIND | _MS_REC, "") for path in plan["writable"]}
        for target, (source, flags, options) in sorted(mounts.items()):  # The outer ones first.
            _mount(source, target, flags, options)
    _set_read_only("/", True)
    for target in mounts:
        _set_read_only(target, False)


def _mount(source: str, target: str, flags: int, options: str = "") -> None:
    names = (source, target, "overlay")  # Only a new mount looks at the type.
    _call("mount", *map(os.fsencode, names), flags, options.encode())


def _set_read_only(path: str, is_read_only: bool) -> None:
    """Set it for all mounts below a path, or clear it for that one mount."""
    to_set, to_clear = (_READ_ONLY, 0) if is_read_only else (0, _READ_ONLY)
    change, depth = struct.pack("4Q", to_set, to_clear, 0, 0), _AT_RECURSIVE * is_read_only
    _call("syscall", _MOUNT_SETATTR, _AT_FDCWD, os.fsencode(path), depth, change, len(change))


def _enter_landlock(plan: Plan) -> None:
    if _call("syscall", _LANDLOCK_CREATE, None, 0, 1) < _LANDLOCK_THAT_GUARDS_TRUNCATION:
        raise OSError(errno.ENOTSUP, "this Landlock lets files be truncated")
    rules = _call("syscall", _LANDLOCK_CREATE, struct.pack("Q", _LANDLOCK_WRITES), 8, 0)
    for path in [*plan["writable"], "/dev"]:
        folder = os.open(path, os.O_PATH)
        _call("syscall", _LANDLOCK_ADD, rules, 1, struct.pack("=Qi", _LANDLOCK_WRITES, folder), 0)
        os.close(folder)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", _LANDLOCK_RESTRICT, rules, 0)
    os.close(rules)


def _enter_seatbelt(plan: Plan) -> None:
    """Use the sandbox of macOS, which `sandbox-exec` uses too."""
    quoted = (json.dumps(path, ensure_ascii=False) for path in [*plan["writable"], "/dev"])
    allowed = "".join(f"(subpath {path})" for path in quoted)
    profile = f"(version 1)(allow default)(deny file-write*)(allow file-write* {allowed})"
    profile += "(deny network-outbound (remote ip))" * plan["is_offline"]
    _call("sandbox_init", profile.encode(), 0, ctypes.byref(ctypes.c_char_p()))


def _audit_python(plan: Plan) -> None:
    """Refuse Python's own writes, which is all that can be done without the system's help."""
    writable = tuple(f"{path}/" for path in [*plan["writable"], "/dev"])

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _CHANGING_EVENTS:
            return
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_TRUNC):
            return
        for name in (arguments[place] for place in _CHANGING_EVENTS[event]):
            if isinstance(name, int):
                continue
            is_in_vain = event == "os.mkdir" and os.path.lexists(name)
            if not (is_in_vain or f"{os.fsdecode(os.path.realpath(name))}/".startswith(writable)):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fsdecode(name))

    sys.addaudithook(audit)


def _forbid_network_sockets() -> None:
    """Install a seccomp filter under which `socket` works only for AF_UNIX."""
    load, jump_if_equal, end = 0x20, 0x15, 0x06
    steps = [
        (load, 0, 0, 0),  # The number of the system call.
        (jump_if_equal, 0, 3, _SOCKET_CALL[platform.machine()]),
        (load, 0, 0, 16),  # Its first argument.
        (jump_if_equal, 1, 0, 1),
        (end, 0, 0, 0x50000 | errno.ENETDOWN),
        (end, 0, 0, 0x7FFF0000),  # Allowed.
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    _call("prctl", _PR_SET_SECCOMP, _SECCOMP_FILTER, program, 0, 0)


def _call(function: str, *arguments: Any) -> int:
    widened = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result = int(getattr(ctypes.CDLL(None, use_errno=True), function)(*widened))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


# The strongest first.
GUARDS = {
    "namespace": _enter_namespace,
    "landlock": _enter_landlock,
    "seatbelt": _enter_seatbelt,
    "copy": _audit_python,
}

if __name__ == "__main__":
    restrict(json.loads(sys.argv[1]))
    os.execvp(sys.argv[2], sys.argv[2:])
