"""Turns on the operating system's sandbox, which also holds for native code: Landlock and seccomp, or Seatbelt."""

from __future__ import annotations

import ctypes
import errno
import json
import os
import struct
import sys

_libc = ctypes.CDLL(None, use_errno=True)
_NO_NEW_PRIVILEGES, _SET_SECCOMP, _FILTER = 38, 22, 2
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _REMOVE_AND_MAKE, _REFER, _TRUNCATE = 0x2, 0x1FF0, 0x2000, 0x4000
_CLONE_THREAD = 0x10000
_CLONE3 = 435
# By machine: its audit code; execve, execveat, socket, kill, ptrace, pidfd_send_signal and io_uring_setup;
# fork and vfork; clone.
_SYSTEM_CALLS = {
    "x86_64": (0xC000003E, (59, 322, 41, 62, 101, 424, 425), (57, 58), 56),
    "aarch64": (0xC00000B7, (221, 281, 198, 129, 117, 424, 425), (), 220),
}
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _ERROR = 0x7FFF0000, 0x00050000


def confine(writable: str) -> list[str]:
    """Allow writing only below one folder, and no programs, sockets or signals. Returns the layers that took effect."""
    if sys.platform == "darwin":
        return ["Seatbelt"] if _seatbelt(writable) else []
    if sys.platform != "linux" or _call(_libc.prctl, _NO_NEW_PRIVILEGES, 1, 0, 0, 0):
        return []
    return [name for name, holds in (("Landlock", _landlock(writable)), ("seccomp", _seccomp(forks=True))) if holds]


def forbid_forks() -> None:
    if sys.platform == "linux":
        _seccomp(forks=False)


def _call(function: ctypes._NamedFuncPointer, *args: object) -> int:
    return function(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args))


def _landlock(writable: str) -> bool:
    version = _call(_libc.syscall, _CREATE_RULESET, 0, 0, 1)
    if version < 1:
        return False
    handled = _WRITE_FILE | _REMOVE_AND_MAKE | (_REFER if version > 1 else 0) | (_TRUNCATE if version > 2 else 0)
    ruleset = _call(_libc.syscall, _CREATE_RULESET, struct.pack("=Q", handled), 8, 0)
    if ruleset < 0:
        return False
    for path, allowed in ((writable, handled), (os.devnull, handled & (_WRITE_FILE | _TRUNCATE))):
        place = os.open(path, getattr(os, "O_PATH", 0))
        _call(_libc.syscall, _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, place), 0)
        os.close(place)
    holds = _call(_libc.syscall, _RESTRICT_SELF, ruleset, 0) == 0
    os.close(ruleset)
    return holds


def _seccomp(forks: bool) -> bool:
    if os.uname().machine not in _SYSTEM_CALLS or struct.calcsize("P") != 8:
        return False
    machine, denied, fork_calls, clone = _SYSTEM_CALLS[os.uname().machine]
    deny = (_RETURN, 0, 0, _ERROR | errno.EPERM)
    # Other numberings of the calls, for 32 bits or for x32, would get past the list.
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, machine), deny, (_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, 2**30), deny]
    for number in denied if forks else fork_calls:
        steps += [(_IF_EQUAL, 0, 1, number), deny]
    if not forks:
        # clone3 keeps its flags where a filter cannot look. Told that there is none, libc starts threads with clone.
        steps += [(_IF_EQUAL, 0, 1, _CLONE3), (_RETURN, 0, 0, _ERROR | errno.ENOSYS)]
        steps += [(_IF_EQUAL, 0, 3, clone), (_LOAD, 0, 0, 16), (_IF_ANY_BIT, 1, 0, _CLONE_THREAD), deny]
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
    program = struct.pack("@HP", len(steps), ctypes.addressof(code))
    return _call(_libc.prctl, _SET_SECCOMP, _FILTER, program, 0, 0) == 0


def _seatbelt(writable: str) -> bool:
    folder = json.dumps(writable, ensure_ascii=False)
    profile = (
        "(version 1) (allow default) (deny network*) (deny process-exec) (deny signal (target others))"
        f'(deny file-write*) (allow file-write* (subpath {folder}) (literal "/dev/null"))'
    )
    error = ctypes.c_char_p()
    return _libc.sandbox_init(profile.encode(), ctypes.c_uint64(0), ctypes.byref(error)) == 0
