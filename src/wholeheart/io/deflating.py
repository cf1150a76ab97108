"""Compress a volume's voxels at a cost that follows its `part`, not its grid."""

import struct

import numpy as np
from isal import isal_zlib

from wholeheart.core.volume import Volume

_GZIP_START = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\xff"  # With no name and no time.


def gzipped(start: bytes, volume: Volume) -> bytes:
    """One gzip stream of `start` and then the voxels. An empty slice is compressed only once.

    >>> import gzip
    >>> from wholeheart.core.volume import Grid
    >>> dot = Volume(np.ones((1, 1, 1), np.uint8), Grid.upright((1, 1, 1), 1.0, (0, 0, 1)))
    >>> list(gzip.decompress(gzipped(b"*", dot.padded_to(Grid.upright((3, 1, 2), 1.0)))))
    [42, 0, 0, 1, 0, 0, 0]
    """
    part, count = volume.part, volume.grid.shape[0]
    slices, rows, columns = volume.grid.box_of(part.grid)
    plane = np.zeros(volume.grid.shape[1:], part.array.dtype)
    packer = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS)

    def alone(data: bytes | memoryview) -> bytes:
        """After a full flush, nothing refers to what came before."""
        return packer.compress(data) + packer.flush(isal_zlib.Z_FULL_FLUSH)

    pieces, checksum = [_GZIP_START, alone(start)], isal_zlib.crc32(start)
    zeros = bytes(plane.nbytes)
    empty = alone(zeros)
    for number in range(count):
        if slices.start <= number < slices.stop:
            plane[rows, columns] = part.array[number - slices.start]
            pieces.append(alone(plane.data))
            checksum = isal_zlib.crc32(plane.data, checksum)
        else:
            pieces.append(empty)
            checksum = isal_zlib.crc32(zeros, checksum)
    length = len(start) + count * plane.nbytes
    return b"".join([*pieces, packer.flush(), struct.pack("<II", checksum, length % 2**32)])
