"""How fast a disk takes bytes that cost nothing to make: nothing is read or computed, and no process starts."""

import ctypes
import errno
import mmap
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PIECE = 8 << 20
SYNC_FILE_RANGE_WRITE = 2

sync_file_range = ctypes.CDLL(None).sync_file_range
sync_file_range.argtypes = (ctypes.c_int, ctypes.c_int64, ctypes.c_int64, ctypes.c_uint)


def write_seconds(path: Path, total: int, threads: int, direct: bool) -> float:
    """Writes and syncs a multiple of PIECE bytes, either past the page cache or flushing each piece at once."""
    piece = mmap.mmap(-1, PIECE)  # O_DIRECT needs aligned memory.
    piece.write(os.urandom(PIECE))
    path.unlink(missing_ok=True)
    os.sync()
    start = time.perf_counter()
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | (os.O_DIRECT if direct else 0)), "wb") as file:

        def write_piece(offset: int) -> int:
            written = os.pwrite(file.fileno(), piece, offset)
            if not direct:
                sync_file_range(file.fileno(), offset, PIECE, SYNC_FILE_RANGE_WRITE)
            return written

        os.posix_fallocate(file.fileno(), 0, total)
        with ThreadPoolExecutor(threads) as pool:
            written = sum(pool.map(write_piece, range(0, total, PIECE)))
        os.fsync(file.fileno())
    seconds = time.perf_counter() - start
    with path.open("rb") as saved:
        saved.seek(total - PIECE)
        if written != total or saved.read() != piece[:]:
            raise SystemExit(f"the plain write did not leave its {total} bytes in {path}")
    return seconds


def seconds_of_each_way(path: Path, total: int) -> dict[str, float]:
    """The ways with O_DIRECT are left out where the file system refuses it."""
    times = {}
    for way, direct in (("sync_file_range", False), ("O_DIRECT", True)):
        for threads in (1, 4, 16):
            try:
                times[f"{way}, threads: {threads}"] = write_seconds(path, total, threads, direct)
            except OSError as error:
                if not direct or error.errno != errno.EINVAL:
                    raise
    return times
