"""Solves and links the toolchains. A process of its own, since rattler's threads never end.

usage: conda.py lock                           writes toolchain.lock from toolchain.toml
       conda.py link PACKAGES TARGET PREFIX    fills TARGET, which will be renamed to PREFIX
"""

import asyncio
import json
import os
import sys
import tomllib
from pathlib import Path

import rattler
from rattler.package import BuildString

HERE = Path(__file__).parent
OLDEST_HOST = {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}


async def lock() -> None:
    host = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), BuildString("0")
        )
        for name, version in OLDEST_HOST.items()
    ]
    sections = []
    for name, specs in tomllib.loads((HERE / "toolchain.toml").read_text()).items():
        records = await rattler.solve(
            ["conda-forge"], specs, platforms=["linux-64", "noarch"], virtual_packages=host
        )
        lines = sorted(
            json.dumps([f"{each.subdir}/{each.file_name}", each.size, (each.sha256 or b"").hex()])
            for each in records
        )
        sections.append(f"{name} = [\n" + "".join(f"    {line},\n" for line in lines) + "]\n")
    heading = (
        "# Each package's file, size and SHA-256. `make lock` writes this from toolchain.toml.\n"
    )
    (HERE / "toolchain.lock").write_text("\n".join([heading, *sections]))


async def link(packages: Path, target: Path, prefix: Path) -> None:
    files = sorted(path for path in packages.iterdir() if path.is_file())
    print(f"unpacking {len(files)} packages", flush=True)
    await rattler.install(
        [await rattler.RepoDataRecord.from_package_archive(file) for file in files],
        target,
        cache_dir=packages / "unpacked",
        alternative_target_prefix=prefix,
        show_progress=False,
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["lock"]:
            asyncio.run(lock())
        case ["link", packages, target, prefix]:
            asyncio.run(link(Path(packages), Path(target), Path(prefix)))
        case _:
            sys.exit(__doc__)
    # rattler's threads may still call into Python while it shuts down, which crashes it.
    os._exit(0)
