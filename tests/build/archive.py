"""A small Debian archive, signed with a key of the test's own."""

import hashlib
import io
import lzma
import tarfile

import pysequoia


def tar(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:xz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return stream.getvalue()


def deb(files):
    members = {"debian-binary": b"2.0\n", "control.tar.xz": tar({}), "data.tar.xz": tar(files)}
    return b"!<arch>\n" + b"".join(
        f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode()
        + data
        + b"\n" * (len(data) % 2)
        for name, data in members.items()
    )


class FakeArchive:
    def __init__(self, root):
        self.root, self.key = root, pysequoia.Tsk.generate("archive")
        self.url = root.as_uri()

    def put(self, path, data):
        """Gives the file's checksum and size."""
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(data)
        return hashlib.sha256(data).hexdigest(), len(data)

    def binary(self, name, files=None, version="1", **fields):
        path = f"pool/{name}_{version}.deb"
        sha256, size = self.put(path, deb(files or {name: b""}))
        fields |= {"Version": version, "Filename": path, "Size": size, "SHA256": sha256}
        fields = {"Package": name, "Priority": "optional"} | fields
        return "".join(f"{key}: {value}\n" for key, value in fields.items())

    def source(self, name, version, data):
        file = f"{name}_{version.partition(':')[2]}.orig.tar.xz"
        sha256, size = self.put(f"pool/{file}", data)
        return (
            f"Package: {name}\nVersion: {version}\nDirectory: pool\n"
            f"Checksums-Sha256:\n {sha256} {size} {file}\n"
        )

    def publish(self, suite, listing, entries, signed_as=None):
        path = f"main/{listing}.xz"
        sha256, size = self.put(f"dists/{suite}/{path}", lzma.compress("\n".join(entries).encode()))
        release = f"Codename: {signed_as or suite}\nSHA256:\n {sha256} {size} {path}\n".encode()
        signed = pysequoia.sign(self.key.signer(), release, mode=pysequoia.SignatureMode.CLEAR)
        self.put(f"dists/{suite}/InRelease", signed)
