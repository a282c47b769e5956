"""Replacing a file in one step, so that an interruption never leaves half of one."""

from __future__ import annotations

import os

FilePath = str | os.PathLike[str]  # without pathlib, which is slow to import


def write_atomically(path: FilePath, content: bytes) -> None:
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device is not replaced
        with open(path, "wb") as file:
            file.write(content)
        return
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(target):
                os.chmod(draft, os.stat(target).st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # and not the draft
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
