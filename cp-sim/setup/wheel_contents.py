"""A build hook: a wheel carries the sources, patches, recipes and examples that set-up needs."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Where cpsim/project.py looks for them.
DESTINATION = "cpsim/project"
PARTS = (
    "configs",
    "linux-guest",
    "cp-sim/kvm",
    "cp-sim/qemu",
    "cp-sim/setup",
    "cp-sim/Cargo.toml",
    "cp-sim/Cargo.lock",
    "cp-sim/web/lab",
    "cp-sim/web/report",
    "LICENSE",
    "requirements.lock",
)


class WheelContents(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        root = Path(self.root)
        crates = [manifest.parent for manifest in root.glob("cp-sim/*/Cargo.toml")]
        for path in (*(root / part for part in PARTS), *crates, *root.glob("cp-sim/web/*.js*")):
            build_data["force_include"][str(path)] = f"{DESTINATION}/{path.relative_to(root)}"
