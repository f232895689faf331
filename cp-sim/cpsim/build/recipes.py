"""Recipes that compile. The commands are in the scripts beside each part's patches."""

from dataclasses import replace
from pathlib import Path

from cpsim.build import programs, sources, toolchain
from cpsim.build.cache import Recipe, Versions
from cpsim.build.choices import Choices
from cpsim.build.debian import GUEST_SUITE, Archive, Index
from cpsim.build.job import PORTABLE, SCRIPTS, Job
from cpsim.project import PROJECT

GUEST = PROJECT / "linux-guest"
QEMU = "qemu-system-s390x"
CONFIGURE_QEMU = SCRIPTS / "configure-qemu.sh"
PREPARE = SCRIPTS / "prepare-tree.sh"

_FOR_QEMU = (CONFIGURE_QEMU, PORTABLE)


def qemu(choices: Choices) -> Recipe:
    title = "Building QEMU (4 minutes on 2 free cores)"
    source = sources.qemu_source(choices)
    recipe = _patched("qemu", title, source, PROJECT / "cp-sim/qemu")
    return replace(recipe, inputs=(*recipe.inputs, *_FOR_QEMU))


def stock_qemu(choices: Choices) -> Recipe:
    """The same release with no patch: the baseline of `cpsim bench`."""
    source, script = sources.qemu_source(choices), SCRIPTS / "stock-qemu.sh"

    def build(job: Job) -> Versions:
        fetched = source.ensure()
        tarball = fetched.directory / sources.TARBALL
        job = job.using(toolchain.C.ensure())
        job.run(script, tarball, job.work / "tree", job.out)
        job.run(PORTABLE, job.out / QEMU)
        return fetched.versions

    title = "Building unpatched QEMU (about 4 minutes on 2 cores)"
    return Recipe("stock-qemu", title, (source, script, *_FOR_QEMU, toolchain.C.pin), build)


def kernel(choices: Choices) -> Recipe:
    title = "Building the guest kernel (about 5 minutes on 2 cores)"
    return _patched("kernel", title, sources.kernel_source(choices), GUEST / "kernel")


def kernel_variant(choices: Choices, variant: str) -> Recipe:
    """The guest kernel with the options of a file in linux-guest/kernel/variants."""
    title = f"Building the {variant} kernel (6 to 10 minutes on 2 cores)"
    source = sources.kernel_source(choices)
    return _patched(f"kernel-{variant}", title, source, GUEST / "kernel", variant)


def distribution_kernel(choices: Choices) -> Recipe:
    return kernel_variant(choices, "distribution")


def root_image(choices: Choices) -> Recipe:
    packages, tools = sources.guest_packages(choices), programs.host_programs(choices)
    s390_tools = sources.s390_tools_source(choices)

    def build(job: Job) -> Versions:
        fetched = packages.ensure()
        arguments = fetched.directory / "tree", job.work, job.out, tools.ensure().directory
        tarball = s390_tools.ensure().directory / sources.TARBALL
        programs.for_guest(job, choices).run(GUEST / "rootfs/build.sh", *arguments, tarball)
        return fetched.versions

    compiler = programs.cross_compiler(choices), toolchain.C.pin
    inputs = (packages, s390_tools, tools, *compiler, GUEST / "rootfs", GUEST / "programs")
    return Recipe("root-image", "Making the root image", inputs, build)


def stock_kernel(choices: Choices) -> Recipe:
    """Debian's own s390x `kernel`, unmodified, and an `initrd` made from its modules."""
    packages = sources.guest_packages(choices)

    def build(job: Job) -> Versions:
        def unpack(index: Index) -> Versions:
            package = index.newest("linux-image-s390x")["Depends"].split()[0]
            return index.unpack([package], job.fresh("tree"))

        (version,) = (
            Archive([GUEST_SUITE], sources.GUEST, choices.mirror).fetch(job, unpack).values()
        )
        arguments = job.work / "tree", packages.ensure().directory / "tree", job.work, job.out
        job.using(toolchain.C.ensure()).run(GUEST / "stock-kernel/build.sh", *arguments)
        return {"kernel": version}

    inputs = (packages, GUEST / "stock-kernel")
    return Recipe("stock-kernel", "Fetching Debian's own kernel", inputs, build)


def _patched(name: str, title: str, source: Recipe, directory: Path, *arguments: str) -> Recipe:
    def build(job: Job) -> Versions:
        fetched = source.ensure()
        job, tree = job.using(toolchain.C.ensure()), job.work / "tree"
        job.run(PREPARE, fetched.directory / sources.TARBALL, directory, tree)
        job.run(directory / "build.sh", tree, job.out, *arguments)
        for program in job.out.glob(QEMU):
            job.run(PORTABLE, program)
        # QEMU shares a read-only kernel among guests, but keeps a copy of one that may change.
        for kernel_file in job.out.glob("kernel"):
            kernel_file.chmod(0o444)
        return fetched.versions

    return Recipe(name, title, (source, PREPARE, directory, toolchain.C.pin), build)
