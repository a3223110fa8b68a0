"""Writes so many bytes from a file, over and over, on several threads, and waits for the disk."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

PIECE = 8 << 20

source = os.open(sys.argv[1], os.O_RDONLY)
target = os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT)
total, threads = int(sys.argv[3]), int(sys.argv[4])
readable = os.fstat(source).st_size // PIECE * PIECE


def copy_share(thread: int) -> None:
    buffer = bytearray(PIECE)
    for offset in range(thread * PIECE, total, threads * PIECE):
        os.preadv(source, [buffer], offset % readable)
        os.pwrite(target, buffer, offset)


os.posix_fallocate(target, 0, total)
with ThreadPoolExecutor(threads) as pool:
    list(pool.map(copy_share, range(threads)))
os.fsync(target)
