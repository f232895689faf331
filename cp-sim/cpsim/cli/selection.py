"""What several commands share: options, where progress goes, and handing over to a program."""

import os
import signal
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NoReturn, get_args

import click

from cpsim.spec import Accelerator
from cpsim.types import ENGINE_NAMES

system_option = click.option(
    "--system",
    "name",
    metavar="NAME",
    default="default",
    show_default=True,
    help="Which of several systems.",
)

userid_argument = click.argument("userid", metavar="USER", type=str.upper)

login_option = click.option(
    "--login", metavar="NAME", default="root", show_default=True, help="The account in the guest."
)

accelerator_option = click.option(
    "--accelerator",
    type=click.Choice(get_args(Accelerator), case_sensitive=False),
    default="tcg",
    show_default=True,
    help="What runs the guests' instructions. KVM needs an s390x host.",
)

# A command completes each of these with its own default or help.
engine_option = partial(
    click.option,
    "--engine",
    type=click.Choice(ENGINE_NAMES, case_sensitive=False),
    show_default=True,
    help="Real guests under QEMU, or modelled ones.",
)
set_option = partial(
    click.option,
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Replace a key of the file, as in system.storage=512M. May be repeated.",
)
out_option = partial(
    click.option, "--out", type=click.Path(file_okay=False, path_type=Path), metavar="DIR"
)

progress = partial(click.echo, err=True)


def become(argv: Sequence[str], environment: Mapping[str, str] = os.environ) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(argv[0], list(argv), environment)
