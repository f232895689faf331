"""A system whose guests are modelled: no QEMU, kernel or disk image is involved."""

from collections.abc import Collection
from dataclasses import asdict, dataclass

from cpsim.system.definition import Definition
from cpsim.system.qemu import ROOT_DEVICE
from cpsim.system.running import RunningSystem
from cpsim.system.spec import DiskSpec, GuestSpec

WEB_DEVICE = 0x0200
BOOT_POLL_S = 0.25


@dataclass(frozen=True)
class ModelDefinition(Definition):
    def document(self, autolog: Collection[str]) -> dict[str, object]:
        assert self.spec.model
        return super().document(autolog) | {"model": asdict(self.spec.model)}

    def images(self) -> list[DiskSpec]:
        return []

    def _argv(self, guest: GuestSpec) -> list[str]:
        return ["linux", *guest.parameters]

    def _devices(self, guest: GuestSpec) -> dict[str, object]:
        cached = {ROOT_DEVICE: True, WEB_DEVICE: True} | {d.device: d.cached for d in guest.disks}
        no_image = {"path": "", "offset_bytes": 0, "size_bytes": 0, "writable": False}
        private = no_image | {"writable": True, "cached": False}
        shared_disks = [no_image | {"device": d, "cached": on} for d, on in cached.items()]
        private_disks = [
            private | {"device": disk.device, "size_bytes": disk.size_bytes, "swap": disk.swap}
            for disk in guest.temporary_disks
        ]
        return {"disks": shared_disks + private_disks}


def wait_booted(system: RunningSystem) -> None:
    """A modelled guest starts to receive special messages as the last step of its boot."""
    sample = system.sample()
    while any(u["guest"] and u["logged_on"] and u["smsg"] != "iucv" for u in sample["users"]):
        sample = system.sample(at_s=sample["time_s"] + BOOT_POLL_S)
