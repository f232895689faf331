"""Builds what a browser needs to run cpsim: the model, Python, and the page's libraries."""

import shutil
import sys
from pathlib import Path

from cpsim.build import rust, toolchain
from cpsim.build.cache import Recipe, Versions
from cpsim.build.job import Job
from cpsim.project import PROJECT

WEB = PROJECT / "cp-sim/web"
MODEL = "model.wasm"
# Of one system. Past it the system stops with a message, before the browser ends the whole tab.
MOST_MODEL_BYTES = 1 << 30
# What the lab's part of cpsim imports, in the releases that requirements.lock pins.
PYTHON_PACKAGES = (
    *("annotated-types", "charset-normalizer", "click", "pydantic", "pydantic-core"),
    *("typing-extensions", "typing-inspection"),
)
# That of the Pyodide in package.json.
PYODIDE = "--python-version=3.14", "--platform=pyemscripten_2026_0_wasm32"


def sources() -> dict[str, Path]:
    """Of the page, by their names in its folder."""
    paths = (path for each in ("*.js*", "lab/**/*.*", "report/*.*") for path in WEB.glob(each))
    return {str(path.relative_to(WEB)): path for path in sorted(paths)}


def model() -> Recipe:
    def build(job: Job) -> Versions:
        target = "wasm32-unknown-unknown"
        job.using(toolchain.WASM.ensure()).run(
            *("env", f"CARGO_HOME={rust.cargo_home()}", "CARGO_PROFILE_RELEASE_DEBUG=false"),
            *("cargo", "rustc", "--release", "--locked", "--package=cp-model", "--lib"),
            *("--crate-type=cdylib", f"--target={target}", f"--target-dir={job.work}", "--"),
            *("-Cstrip=symbols", f"-Clink-arg=--max-memory={MOST_MODEL_BYTES}"),
            cwd=rust.WORKSPACE,
        )
        shutil.copyfile(job.work / target / "release/cp_model.wasm", job.out / MODEL)
        return {"rust": toolchain.WASM.version("rust")}

    inputs: list[Path | str] = [*rust.sources(), str(MOST_MODEL_BYTES), toolchain.WASM.pin]
    return Recipe("web-model", "Building the model for a browser", inputs, build)


def node_packages() -> Recipe:
    """Its `node_modules` has the page's libraries, and the tools that check and bundle it."""
    listings = WEB / "package.json", WEB / "package-lock.json"

    def build(job: Job) -> Versions:
        for listing in listings:
            shutil.copy(listing, job.out)
        options = "--include=dev", "--ignore-scripts", "--no-audit", f"--cache={job.work}/npm"
        job.using(toolchain.NODE.ensure()).run("npm", "ci", *options, cwd=job.out)
        return {"node": toolchain.NODE.version("nodejs")}

    return Recipe("web-packages", "Fetching the lab's libraries", listings, build)


def python_packages() -> Recipe:
    pins = toolchain.python_pins(PYTHON_PACKAGES)

    def build(job: Job) -> Versions:
        (job.work / "pins.txt").write_text("\n".join(pins))
        job.run(
            *(sys.executable, "-m", "pip", "install", "--no-cache-dir", "--no-compile", *PYODIDE),
            *("--only-binary=:all:", "--no-deps", "--require-hashes", "--requirement=pins.txt"),
            *("--no-user", f"--target={job.out}/packages"),
        )
        return {}

    return Recipe("web-python", "Fetching Python packages for a browser", (*pins, *PYODIDE), build)
