"""Tells what a disk image is, and refuses one that CP should not open. It changes none."""

import math
import os
import struct
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from cpbase.errors import InputError
from cpbase.units import MIB, SECTOR_BYTES, format_size
from cpbase.words import printable

Format = Literal["raw", "qcow2"]

LONGEST_CHAIN = 16
MOST_QCOW2_BYTES = 2 << 40
BOOT_RECORD = b"zIPL"

_QCOW2 = b"QFI\xfb"
_TO_RAW = "convert it with qemu-img convert -O raw"
_FOREIGN = {
    b"CKD_": "a Hercules CKD image; copy its file systems into a raw image",
    b"FBA_C370": "a compressed Hercules image; expand it with dasdcopy",
    b"KDMV": f"a VMDK image; {_TO_RAW}",
    b"# Disk DescriptorFile": f"a VMDK image; {_TO_RAW}",
    b"<<< ": f"a VDI image; {_TO_RAW}",
    b"vhdxfile": f"a VHDX image; {_TO_RAW}",
    b"conectix": f"a VHD image; {_TO_RAW}",
    b"QED\0": f"a QED image; {_TO_RAW}",
    b"WithoutFreeSpace": f"a Parallels image; {_TO_RAW}",
    b"WithouFreSpacExt": f"a Parallels image; {_TO_RAW}",
}
_PACKED = {
    b"\xfd7zXZ\0": "xz",
    b"\x1f\x8b\x08": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"BZh": "bzip2",
}
_PARTITIONED, _EXT4 = (510, b"\x55\xaa"), (1080, b"\x53\xef")
_SIGNS_OF_A_DISK = (
    *((0, magic) for magic in (_QCOW2, BOOT_RECORD, b"XFSB")),
    *(_PARTITIONED, _EXT4, (1024, b"\xe2\xe1\xf5\xe0")),
)
_HEAD_BYTES = 4 * SECTOR_BYTES

# QEMU's docs/interop/qcow2.rst has the layout.
_HEADER = struct.Struct(">4sIQIIQIIQQIIQQQQII")
_BACKING_FORMAT = 0xE2792ACA
_OFFSET, _COMPRESSED, _ZERO = (1 << 56) - 512, 1 << 62, 1
_REPAIR = "repair a copy of it with qemu-img check -r all"
_PLAIN = "make a plain one with qemu-img convert -O qcow2"
# By the bit of each incompatible feature.
_FEATURES = (
    f"was not closed cleanly; {_REPAIR}",
    f"is marked as corrupt; {_REPAIR}",
    f"keeps its data in another file; {_PLAIN}",
    f"is compressed with zstd; {_PLAIN}",
    f"has extended L2 entries; {_PLAIN}",
)


@dataclass(frozen=True)
class Layer:
    path: Path
    format: Format = "raw"


@dataclass(frozen=True)
class DiskImage:
    path: Path
    size_bytes: int
    format: Format = "raw"
    # The nearest first.
    backing: tuple[Layer, ...] = ()

    @property
    def layers(self) -> tuple[Layer, ...]:
        return Layer(self.path, self.format), *self.backing

    def head(self, start: int = 0) -> bytes:
        """The first sectors of the minidisk that begins there."""
        sectors = range(start, start + _HEAD_BYTES, SECTOR_BYTES)
        return b"".join(self._sector(at).ljust(SECTOR_BYTES, b"\0") for at in sectors)

    def _sector(self, at: int) -> bytes:
        for layer in self.layers:
            with _opened(layer.path) as file:
                is_raw = layer.format == "raw"
                found = _read(file, at, SECTOR_BYTES) if is_raw else _Qcow2(file).sector(at)
            if found is not None:
                return found
        return b""


def inspect_image(path: Path, allowed: Collection[Path] | None = ()) -> DiskImage:
    """A backing file must be a disk beside the image, or be `allowed`, itself or by its folder.

    With None, no backing file is looked at.
    """
    layers, sizes = list[Layer](), list[int]()
    link: tuple[Path, Format | None] = path, None
    while True:
        if len(layers) == LONGEST_CHAIN:
            raise InputError(f"{path}: its backing files go in a circle, or are more than 15")
        here, named_format = link
        with _opened(here) as file:
            head, length = file.read(_HEAD_BYTES), file.seek(0, os.SEEK_END)
            layers.append(Layer(here, named_format or _format_of(here, head, length)))
            if layers[-1].format == "raw":
                if sizes:  # An overlay reads zeros beyond the end of its backing file.
                    _check_uncut(here, head, length)
                sizes.append(length)
                break
            image = _Qcow2(file)
            image.check_whole()
            sizes.append(image.size_bytes)
            name = image.backing_name()
            if not name or allowed is None:
                break
            link = _backing(here, name, allowed), image.backing_format()
    if sizes[0] < SECTOR_BYTES:
        raise InputError(f"{path}: this disk image is empty; size it with truncate -s SIZE")
    size = sizes[0] - sizes[0] % SECTOR_BYTES
    return DiskImage(path, size, layers[0].format, tuple(layers[1:]))


def check_bootable(image: DiskImage, start: int, size_bytes: int, otherwise: str) -> None:
    """Of the minidisk with that extent. `otherwise` says how to do without a boot record."""
    head = image.head(start)
    if not head.startswith(BOOT_RECORD):
        is_dasd = head.startswith("IPL1".encode("cp037"))
        what = "is laid out as a DASD, not a virtio disk" if is_dasd else "has no boot record"
        raise InputError(f"{image.path}: this disk {what}; run zipl on it, or {otherwise}")
    _check_uncut(image.path, head, size_bytes)


def make_overlay(file: BinaryIO, size_bytes: int, base: Layer | None = None) -> None:
    """Writes an empty qcow2 image. Its clusters are the header, two of refcounts, and the L1."""
    cluster, name = 1 << 16, bytes(base.path) if base else b""
    kind = base.format.encode() if base else b""
    extensions = (struct.pack(">II8s", _BACKING_FORMAT, len(kind), kind) if base else b"") + bytes(
        8
    )
    name_at = _HEADER.size + len(extensions) if base else 0
    tables = -(-size_bytes // (cluster * cluster // 8))
    fields = name_at, len(name), 16, size_bytes, 0, tables, 3 * cluster, cluster, 1
    header = _HEADER.pack(_QCOW2, 3, *fields, 0, 0, 0, 0, 0, 4, _HEADER.size)
    clusters = header + extensions + name, struct.pack(">Q", 2 * cluster), b"\0\1" * 4, b""
    file.write(b"".join(each.ljust(cluster, b"\0") for each in clusters))
    file.flush()


class _Qcow2:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._length = file, file.seek(0, os.SEEK_END)
        fields = _HEADER.unpack(self._whole(0, _HEADER.size))
        magic, version, self._name_at, self._name_bytes, self._bits, self.size_bytes = fields[:6]
        cipher, self._tables, self._l1_at, self._refcounts_at = fields[6:10]
        # Version 2 has a shorter header.
        features = fields[13] if version == 3 else 0
        self._extensions_at: int = fields[17] if version == 3 else 72
        self._cluster = 1 << min(self._bits, 32)
        if magic != _QCOW2 or version not in (2, 3) or not 9 <= self._bits <= 21:
            raise self._fault(f"is not of qcow2's version 2 or 3; {_PLAIN}")
        if cipher:
            raise self._fault(f"is encrypted; {_PLAIN}")
        if features:
            known = (text for bit, text in enumerate(_FEATURES) if features >> bit & 1)
            raise self._fault(next(known, f"has a feature that cpsim lacks; {_PLAIN}"))
        if self.size_bytes > MOST_QCOW2_BYTES or self._tables > 4 * MIB:
            raise self._fault(f"is larger than {format_size(MOST_QCOW2_BYTES)}; {_TO_RAW}")
        if self._tables * self._cluster // 8 * self._cluster < self.size_bytes:
            raise self._fault(f"has too small a table for its size; {_REPAIR}")

    def backing_name(self) -> str:
        name = self._whole(self._name_at, min(self._name_bytes, 1023)) if self._name_at else b""
        return os.fsdecode(name)

    def backing_format(self) -> Format | None:
        at = self._extensions_at
        while at + 8 <= min(self._name_at, self._cluster):
            kind, length = struct.unpack(">II", self._whole(at, 8))
            if kind == _BACKING_FORMAT:
                match self._whole(at + 8, min(length, 16)):
                    case b"raw":
                        return "raw"
                    case b"qcow2":
                        return "qcow2"
                raise self._fault(f"has a backing file that is neither raw nor qcow2; {_PLAIN}")
            at += 8 + -(-length // 8) * 8 if kind else self._cluster
        return None

    def check_whole(self) -> None:
        """What lies beyond the end of the file would read as zeros."""
        blocks = (entry & ~511 for entry in self._entries(self._refcounts_at, self._cluster // 8))
        self._whole(max(blocks), 1)
        per_table = self._cluster // 8
        l1 = self._entries(self._l1_at, self._tables)
        for table, number in {entry & _OFFSET: n for n, entry in enumerate(l1)}.items():
            entries = enumerate(
                self._entries(table, per_table) if table else (), number * per_table
            )
            ends = (self._end_of(entry, cluster) for cluster, entry in entries if entry)
            self._whole(max(ends, default=0), 0)

    def _end_of(self, entry: int, cluster: int) -> int:
        """How long the file must be to hold that cluster. The disk's last need not be whole."""
        if entry & _COMPRESSED:
            return self._compressed(entry).stop - SECTOR_BYTES + 1
        length = min(self._cluster, self.size_bytes - cluster * self._cluster)
        return 0 if entry & _ZERO else (entry & _OFFSET) + max(length, 0)

    def sector(self, at: int) -> bytes | None:
        """None if the backing file has it."""
        if at >= self.size_bytes:
            return b""
        number, within = divmod(at, self._cluster)
        first, second = divmod(number, self._cluster // 8)
        table = self._entries(self._l1_at + 8 * first, 1)[0] & _OFFSET
        entry = self._entries(table + 8 * second, 1)[0] if table else 0
        if entry & _COMPRESSED:
            stored = self._compressed(entry)
            packed = _read(self._file, stored.start, len(stored))
            try:
                cluster = zlib.decompressobj(-15).decompress(packed, self._cluster)
            except zlib.error:
                raise self._fault("has a damaged cluster; copy it again") from None
            return cluster[within : within + SECTOR_BYTES]
        if entry & _ZERO:
            return b""
        return self._whole((entry & _OFFSET) + within, SECTOR_BYTES) if entry & _OFFSET else None

    def _compressed(self, entry: int) -> range:
        more_sectors, start = divmod(entry & _COMPRESSED - 1, 1 << 70 - self._bits)
        return range(start, (start // SECTOR_BYTES + more_sectors + 1) * SECTOR_BYTES)

    def _entries(self, at: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f">{count}Q", self._whole(at, 8 * count))

    def _whole(self, at: int, length: int) -> bytes:
        if at + length > self._length:
            raise self._fault("has been cut short; copy it again")
        return _read(self._file, at, length)

    def _fault(self, problem: str) -> InputError:
        return InputError(f"{self._file.name}: this qcow2 image {problem}")


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot read this disk image ({error.strerror})") from None


def _read(file: BinaryIO, at: int, length: int) -> bytes:
    return os.pread(file.fileno(), length, at)


def _has(head: bytes, sign: tuple[int, bytes]) -> bool:
    return head.startswith(sign[1], sign[0])


def _format_of(path: Path, head: bytes, length: int) -> Format:
    foreign = dict(_FOREIGN)
    # A disk is whole sectors, and a guest may have written an archive to it.
    if length % SECTOR_BYTES:
        foreign |= {magic: f"compressed with {name}; unpack it" for magic, name in _PACKED.items()}
    for magic, description in foreign.items():
        # ext4 leaves the first sector alone, whatever was there.
        if head.startswith(magic) and not _has(head, _EXT4):
            raise InputError(f"{path}: disks must be raw or qcow2, and this is {description}")
    return "qcow2" if head.startswith(_QCOW2) else "raw"


def _check_uncut(path: Path, head: bytes, size_bytes: int) -> None:
    if (needed := _laid_out_bytes(head.ljust(_HEAD_BYTES, b"\0"))) > size_bytes:
        raise InputError(
            f"{path}: this disk has been cut short: it has {format_size(size_bytes)}, and its "
            f"contents reach to {format_size(needed)}; copy it again"
        )


def _backing(image: Path, name: str, allowed: Collection[Path]) -> Path:
    folder = Path(os.path.realpath(image)).parent
    path = Path(os.path.realpath(folder / name.replace("\0", " ")))
    what = f"{image}: its backing file {printable(str(path))}"
    is_named = any(path.is_relative_to(os.path.realpath(each)) for each in allowed)
    allow = "if guests may read it, name it or its folder in system.backing_files"
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file can raise)
        raise InputError(f"{what} is missing; put it back, or mend the name with qemu-img rebase")
    if not is_named and path.parent != folder:
        raise InputError(f"{what} is in another folder; {allow}")
    if not is_named:
        with _opened(path) as file:
            head = file.read(_HEAD_BYTES)
        if not any(_has(head, sign) for sign in _SIGNS_OF_A_DISK):
            raise InputError(f"{what} does not look like a disk; {allow}")
    return path


def _laid_out_bytes(head: bytes) -> int:
    """Where the last partition ends, or else a file system that has the whole disk."""
    if _has(head, _PARTITIONED):
        extents = struct.iter_unpack("<8xII", head[446:510])
        # GPT gives the greatest length for a disk of any size.
        ends = (start + length for start, length in extents if length != 0xFFFFFFFF)
        if end := max(ends, default=0):
            return int(end) * SECTOR_BYTES
    if head.startswith(b"XFSB"):
        return int(math.prod(struct.unpack_from(">IQ", head, 4)))
    blocks, shift = struct.unpack_from("<4xI16xI", head, 1024)
    return int(blocks) << 10 + min(shift, 6) if _has(head, _EXT4) else 0
