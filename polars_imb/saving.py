"""Writes a file whole, or not at all."""

import glob
import os
import uuid
from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    """A failure leaves the earlier file as it was."""
    if path.exists() and not path.is_file():  # a pipe or a device
        path.write_bytes(content)
        return
    path = path.resolve()
    unfinished = path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex}.part")
    try:
        with unfinished.open("xb") as file:
            if path.exists():
                unfinished.chmod(path.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def remove_unfinished(path: Path) -> None:
    """What a killed process left. Only for one that knows no other is writing this file."""
    path = path.resolve()
    for unfinished in path.parent.glob(f".{glob.escape(path.name[:100])}.{'?' * 32}.part"):
        unfinished.unlink()
