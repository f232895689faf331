"""Recipes that build for an s390x host, on a PC or on that host itself."""

import shutil
from pathlib import Path

from cpsim.build import programs, recipes, rust, sources, toolchain
from cpsim.build.cache import Recipe, Versions, locked
from cpsim.build.choices import Choices
from cpsim.build.debian import GUEST_SUITE
from cpsim.build.job import SCRIPTS, Job
from cpsim.project import IS_CHECKOUT, IS_S390X, PROJECT

KVM = PROJECT / "cp-sim/kvm"
RUST_TARGET = "s390x-unknown-linux-gnu"
# What measuring and operating need of pyproject.toml, with all that those need in turn.
_PYTHON_PACKAGES = (
    *("annotated-types", "charset-normalizer", "click", "jinja2", "markdown-it-py", "mdurl"),
    "mpmath",
    *("pebble", "prompt-toolkit", "pydantic", "pydantic-core", "pygments", "rich", "tomlkit"),
    *("typing-extensions", "typing-inspection", "wcwidth"),
)


def system(choices: Choices) -> Recipe:
    """Like `programs.cross_compiler`, with all that a host needs in its `sysroot`."""
    listing, script = KVM / "packages", SCRIPTS / programs.CROSS_COMPILER

    def build(job: Job) -> Versions:
        packages = sources.listed_packages(listing)
        sources.unpack_system(job, choices, sources.GUEST, packages, "out/sysroot")
        _keep_links_inside(job.out / "sysroot")
        shutil.copy(script, job.fresh("out/bin"))
        return {}

    inputs = (listing, script, GUEST_SUITE)
    return Recipe("s390x-system", "Fetching an s390x host's packages", inputs, build)


def compiling(job: Job, choices: Choices, *toolchains: toolchain.Toolchain) -> Job:
    prefixes = (each.ensure() for each in (*toolchains, toolchain.C))
    return job.using(system(choices).ensure().directory, *prefixes)


def cross_cargo(job: Job, choices: Choices, *words: str) -> Path:
    """Gives the folder with each profile's products."""
    target = rust.WORKSPACE / "target/s390x" if IS_CHECKOUT else job.work
    compiling(job, choices, toolchain.RUST_S390X).run(
        *("env", f"CARGO_HOME={rust.cargo_home()}", "RUSTC_BOOTSTRAP=1", "cargo", *words),
        *("--locked", "-Zbuild-std=std,panic_abort", "--target", RUST_TARGET),
        f"--config=target.{RUST_TARGET}.linker='{programs.CROSS_COMPILER}'",
        *("--target-dir", target),
        cwd=rust.WORKSPACE,
    )
    return target / RUST_TARGET


def binaries(choices: Choices) -> Recipe:
    def cross_build(job: Job) -> Versions:
        with locked("cargo-s390x"):
            built = cross_cargo(job, choices, "build", "--release") / "release"
            for program in rust.PROGRAMS:
                shutil.copy(built / program, job.out)
        return {"rust": toolchain.RUST_S390X.version("rust")}

    inputs = (*rust.everything().inputs, system(choices), toolchain.RUST_S390X.pin)
    build = rust.everything().build if IS_S390X else cross_build
    return Recipe("cpsim-s390x", "Building CP for s390x", inputs, build)


def qemu(choices: Choices) -> Recipe:
    source, directory = sources.qemu_source(choices), PROJECT / "cp-sim/qemu"

    def build(job: Job) -> Versions:
        job, tree = compiling(job, choices), job.work / "tree"
        job.run(recipes.PREPARE, source.ensure().directory / sources.TARBALL, directory, tree)
        sysroot = system(choices).ensure().directory / "sysroot"
        job.run(directory / "build.sh", tree, job.out, sysroot)
        return source.ensure().versions

    inputs = (*recipes.qemu(choices).inputs, system(choices))
    return Recipe("qemu-s390x", "Building QEMU for s390x (4 minutes on 2 cores)", inputs, build)


def host_kernel(choices: Choices) -> Recipe:
    """With KVM's patches and without, and their selftest."""
    source, guest = sources.kernel_source(choices), recipes.GUEST / "kernel"

    def build(job: Job) -> Versions:
        job, tree = compiling(job, choices), job.work / "tree"
        job.run(recipes.PREPARE, source.ensure().directory / sources.TARBALL, guest, tree)
        job.run(KVM / "build.sh", tree, job.out)
        return {}

    own = (KVM / name for name in ("build.sh", "config", "patches"))
    inputs = (*recipes.kernel(choices).inputs, *own)
    return Recipe("host-kernel", "Building a kernel with KVM (5 minutes on 2 cores)", inputs, build)


def host_image(choices: Choices) -> Recipe:
    """The emulated host's read-only `root.img`."""
    pins = toolchain.python_pins(_PYTHON_PACKAGES)

    def build(job: Job) -> Versions:
        job, tree = job.using(toolchain.PYTHON_S390X.ensure()), job.fresh("tree")
        job.run("cp", "-a", f"{system(choices).ensure().directory}/sysroot/.", tree)
        shutil.copy(KVM / "init", tree / "sbin")
        for folder in ("dev", "proc", "run", "sys", "tmp", "work"):
            (tree / folder).mkdir(exist_ok=True)
        (tree / "bin/sh").symlink_to("busybox")
        (tree / "etc/passwd").write_text("root:x:0:0::/work/home:/bin/sh\n")
        (job.work / "pins").write_text("\n".join(pins))
        job.run(
            *("python", "-m", "pip", "install", "--no-deps", "--no-compile", "--only-binary=:all:"),
            *("--platform=manylinux2014_s390x", "--requirement=pins"),
            *("--target", tree / "usr/local/lib/python3.11/dist-packages"),
        )
        # These only make it faster, with instructions that Hercules lacks.
        for extension in tree.glob("usr/local/**/*.so"):
            if extension.parent.name != "pydantic_core":
                extension.unlink()
        job.run(*compile_modules(*tree.glob("usr/**/lib/python3*")))
        tools = programs.host_programs(choices).ensure().directory
        job.run(tools / "mkfs.erofs", "--quiet", "--all-root", job.out / "root.img", tree)
        return {}

    inputs: list[Path | str | Recipe] = [system(choices), KVM / "init", *pins]
    return Recipe("host-image", "Making the emulated host's disk", inputs, build)


def compile_modules(*folders: Path) -> tuple[str | Path, ...]:
    python = toolchain.PYTHON_S390X.ensure() / "bin/python"
    return python, "-m", "compileall", "-qq", "-j0", "--invalidation-mode=unchecked-hash", *folders


def _keep_links_inside(root: Path) -> None:
    """The linker would follow an absolute link out of the tree."""
    for link in root.rglob("*"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to("../" * (len(link.relative_to(root).parts) - 1) + str(target)[1:])
