"""Lets users, the Makefile and tests call what cpsim builds with."""

from cpsim.build import programs, rust, toolchain
from cpsim.build.choices import Choices
from cpsim.build.job import build_environment
from cpsim.build.products import host_program

_FOR_TESTS = {
    "bwrap": toolchain.CHECKS,
    "firefox": toolchain.BROWSER,
    "geckodriver": toolchain.BROWSER,
    "npm": toolchain.NODE,
    "shellcheck": toolchain.CHECKS,
    "tmux": toolchain.CHECKS,
}


def environment_for(program: str) -> dict[str, str]:
    """Fetches no more than `program` needs. Any other than those named gets the C toolchain."""
    if program == "cargo":
        return build_environment(toolchain.RUST.ensure()) | {"CARGO_HOME": str(rust.cargo_home())}
    if program in _FOR_TESTS:
        return build_environment(_FOR_TESTS[program].ensure())
    prefixes = (
        []
        if program in programs.HOST_PROGRAMS
        else [programs.cross_compiler(Choices.load()).ensure().directory, toolchain.C.ensure()]
    )
    environment = build_environment(*prefixes)
    return environment | {"PATH": f"{host_program('mke2fs').parent}:{environment['PATH']}"}
