"""The disk cache of cubins. It is disposable: a missing, damaged or unwritable file costs a compile."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import logging
import os
import sys
import tempfile
import time
from pathlib import Path

MAX_BYTES = 256 << 20
_ABANDONED_SECONDS = 3600
_DIGEST_BYTES = hashlib.sha256().digest_size

_log = logging.getLogger("cutlass_py")
_bytes_until_trim: dict[Path, int] = {}


def folder() -> Path:
    """``CUTLASS_PY_CACHE_DIR``, or the user's cache folder."""
    return _folder(os.environ.get("CUTLASS_PY_CACHE_DIR"))


@functools.lru_cache(maxsize=1)
def _folder(chosen: str | None) -> Path:
    """Every new plan asks, to look for the tuning file."""
    if chosen:
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("cutlass_py")


def entries() -> list[Path]:
    return sorted(folder().glob("*.kernel"))


def read(key: str) -> bytes | None:
    try:
        with (folder() / f"{key}.kernel").open("rb") as file:
            stored = file.read() if _is_trusted(os.fstat(file.fileno())) else b""
    except OSError:
        return None
    digest, cubin = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return cubin if digest == _digest(key, cubin) else None


def write(key: str, cubin: bytes) -> None:
    try:
        write_atomically(folder() / f"{key}.kernel", _digest(key, cubin) + cubin)
        if _is_trim_due(len(cubin)):
            _trim()
    except OSError as error:
        _log.warning(
            "a kernel could not be cached, and will be compiled again by the next process: %s", error
        )


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, never a part. Only the user may read or write it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, partial = tempfile.mkstemp(suffix=".partial", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        os.replace(partial, path)
    except BaseException:
        Path(partial).unlink(missing_ok=True)
        raise


def _is_trusted(status: os.stat_result) -> bool:
    """A kernel is code, and anyone can compute a checksum: only the user or root may have written it."""
    return sys.platform == "win32" or (status.st_uid in (os.geteuid(), 0) and not status.st_mode & 0o022)


def _digest(key: str, cubin: bytes) -> bytes:
    # With the key, so that a file under another's name fails too.
    return hashlib.sha256(key.encode() + cubin).digest()


def _is_trim_due(written: int) -> bool:
    """At a process's first write, and then now and again: a trim looks at every file."""
    place = folder()
    _bytes_until_trim[place] = _bytes_until_trim.get(place, 0) - written
    if is_due := _bytes_until_trim[place] <= 0:
        _bytes_until_trim[place] = MAX_BYTES // 64
    return is_due


def _trim() -> None:
    """Remove the oldest kernels beyond `MAX_BYTES`, and what killed processes left half written."""
    # Another process may be trimming too.
    with contextlib.suppress(FileNotFoundError):
        files = sorted(((path.stat(), path) for path in entries()), key=lambda file: -file[0].st_mtime)
        total = 0
        for status, path in files:
            total += status.st_size
            if total > MAX_BYTES:
                path.unlink()
        for path in folder().glob("*.partial"):
            if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                path.unlink()
