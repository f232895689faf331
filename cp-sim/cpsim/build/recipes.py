"""Recipes that compile. The commands are in the scripts beside each part's patches."""

import sys
from pathlib import Path

from cpsim.build import sources
from cpsim.build.cache import Recipe, Versions
from cpsim.build.choices import Choices
from cpsim.build.debian import GUEST_SUITE, Index
from cpsim.build.job import SCRIPTS, Job
from cpsim.project import PROJECT

GUEST = PROJECT / "linux-guest"


def qemu(choices: Choices) -> Recipe:
    title = "Building QEMU (about 3 minutes on 2 cores)"
    source = sources.qemu_source(choices)
    return _patched("qemu", title, source, PROJECT / "cp-sim/qemu", sys.executable)


def stock_qemu(choices: Choices) -> Recipe:
    """The same release with no patch: the baseline of `cpsim bench`."""
    source, script = sources.qemu_source(choices), SCRIPTS / "stock-qemu.sh"

    def build(job: Job) -> Versions:
        fetched = source.ensure()
        tarball = fetched.directory / sources.TARBALL
        job.run(script, tarball, job.work / "tree", job.out, sys.executable)
        return fetched.versions

    title = "Building unpatched QEMU (about 4 minutes on 2 cores)"
    return Recipe("stock-qemu", title, (source, script), build)


def kernel(choices: Choices) -> Recipe:
    title = "Building the guest kernel (about 5 minutes on 2 cores)"
    return _patched("kernel", title, sources.kernel_source(choices), GUEST / "kernel")


def kernel_variant(choices: Choices, variant: str) -> Recipe:
    """The guest kernel with the options of a file in linux-guest/kernel/variants."""
    title = f"Building the {variant} kernel (about 6 minutes on 2 cores)"
    source = sources.kernel_source(choices)
    return _patched(f"kernel-{variant}", title, source, GUEST / "kernel", variant)


def root_image(choices: Choices) -> Recipe:
    packages = sources.guest_packages(choices)

    def build(job: Job) -> Versions:
        fetched = packages.ensure()
        job.run(GUEST / "rootfs/build.sh", fetched.directory / "tree", job.work, job.out)
        return fetched.versions

    inputs = (packages, GUEST / "rootfs", GUEST / "programs")
    return Recipe("root-image", "Making the root image", inputs, build)


def stock_kernel(choices: Choices) -> Recipe:
    """Debian's own s390x `kernel`, unmodified, and an `initrd` made from its modules."""
    packages = sources.guest_packages(choices)

    def build(job: Job) -> Versions:
        index = Index.fetch(job, "deb", GUEST_SUITE, choices.mirror, "s390x")
        tree, version = index.unpack(index.field("show", "linux-image-s390x", "Depends"))
        userland = packages.ensure().directory / "tree"
        job.run(GUEST / "stock-kernel/build.sh", tree, userland, job.work, job.out)
        return {"kernel": version}

    inputs = (packages, GUEST / "stock-kernel")
    return Recipe("stock-kernel", "Fetching Debian's own kernel", inputs, build)


def _patched(name: str, title: str, source: Recipe, directory: Path, *arguments: str) -> Recipe:
    def build(job: Job) -> Versions:
        fetched = source.ensure()
        tree = job.work / "tree"
        job.run(prepare, fetched.directory / sources.TARBALL, directory, tree)
        job.run(directory / "build.sh", tree, job.out, *arguments)
        # QEMU shares a read-only kernel among guests, but keeps a copy of one that may change.
        for kernel_file in job.out.glob("kernel"):
            kernel_file.chmod(0o444)
        return fetched.versions

    prepare = SCRIPTS / "prepare-tree.sh"
    return Recipe(name, title, (source, prepare, directory), build)
