"""The lab as static files: making them, writing them out, and serving them."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cpbase
import cpsim
import vmrm
from cpbase.errors import InputError
from cpsim import __version__
from cpsim.build import toolchain, web
from cpsim.build.cache import Recipe, Versions
from cpsim.build.job import Job
from cpsim.project import CLASSROOM, PROJECT

LOOPBACK = "127.0.0.1"
PAGE = "index.html"
# All else is in here, so that only these two names are ours in the folder of `--out`.
FILES = "lab-files"
_MARK = b"<title>cpsim lab</title>"
# A browser runs none of these.
_LEFT_OUT = {"__pycache__", "project", "cli"}


def recipe() -> Recipe:
    model, libraries, packages = web.model(), web.node_packages(), web.python_packages()
    python, page = _python_files(), web.sources()

    def build(job: Job) -> Versions:
        made, modules = model.ensure(), libraries.ensure().directory / "node_modules"
        tree, source = job.fresh("python"), job.fresh("web")
        shutil.copytree(packages.ensure().directory / "packages", tree, dirs_exist_ok=True)
        for folder, files in ((tree, python), (source, page)):
            for name, path in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, folder / name)
        (source / "node_modules").symlink_to(modules)
        out = job.out / "site"
        job.using(toolchain.NODE.ensure()).run("node", "build.js", tree, out, cwd=source)
        shutil.copyfile(made.directory / web.MODEL, out / FILES / web.MODEL)
        shutil.copyfile(PROJECT / "LICENSE", out / FILES / "LICENSE.txt")
        return {"cpsim": __version__} | made.versions

    inputs: list[Path | str | Recipe] = [model, libraries, packages, *python, *page]
    inputs += [*python.values(), *page.values()]
    return Recipe("lab", "Putting the lab together", inputs, build)


def ensure_site() -> Path:
    return recipe().ensure().directory / "site"


def write_site(folder: Path) -> None:
    """Replaces an earlier lab, and leaves the folder's other files alone."""
    page = folder / PAGE
    is_lab = page.is_file() and _MARK in page.read_bytes()
    if taken := [path for path in (page, folder / FILES) if path.exists() and not is_lab]:
        raise InputError(
            f"{taken[0]} is not part of a lab that cpsim wrote, so it will not be replaced; "
            "move it away, or name another place"
        )
    site = ensure_site()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(site / PAGE, page)
        shutil.rmtree(folder / FILES, ignore_errors=True)
        shutil.copytree(site / FILES, folder / FILES)
    except OSError as error:
        raise InputError(
            f"--out {folder}: {error.strerror or error}; name a directory that you can write to"
        ) from None


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def server(folder: Path, port: int) -> ThreadingHTTPServer:
    """Port 0 is any that is free."""
    try:
        return ThreadingHTTPServer((LOOPBACK, port), partial(_Quiet, directory=str(folder)))
    except OSError as error:
        raise InputError(
            f"cannot listen on port {port} ({error.strerror}); name another with --port"
        ) from None


def _python_files() -> dict[str, Path]:
    """By their names in the browser."""
    files = {"cpsim/project/configs/classroom.toml": CLASSROOM}
    for package in (cpbase, cpsim, vmrm):
        root = Path(package.__path__[0])
        for path in sorted(root.rglob("*")):
            name = path.relative_to(root.parent)
            if path.suffix in (".py", ".toml", ".policy") and _LEFT_OUT.isdisjoint(name.parts):
                files[str(name)] = path
    return files
