"""A system whose guests are modelled: no QEMU, kernel or disk image is involved."""

from collections.abc import Collection
from dataclasses import asdict, dataclass

from cpsim.spec import DATA_DEVICE, ROOT_DEVICE, SWAP_DEVICE, WEB_DEVICE, DiskSpec, GuestSpec
from cpsim.system.definition import Definition, disk_document
from cpsim.system.running import RunningSystem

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
        """A modelled guest uses none of its user's minidisks, so ours can take their numbers."""
        shared = {"path": "", "offset_bytes": 0, "size_bytes": 0, "writable": False, "cached": True}
        disks = {
            disk.device: disk_document(disk) if disk.origin else shared | {"cached": disk.cached}
            for disk in guest.disks
        }
        disks = {ROOT_DEVICE: shared} | disks | {WEB_DEVICE: shared}
        root = guest.ipl and guest.ipl.device
        for disk in (disk for disk in guest.temporary_disks if disk.device != root):
            own = {"size_bytes": disk.size_bytes, "swap": disk.swap, "medium": disk.medium}
            name = {"path": f"/{guest.userid}/{disk.device:04X}"}
            private = shared | {"writable": True, "cached": False} | own | name
            disks[SWAP_DEVICE if disk.swap else DATA_DEVICE] = private
        return {"disks": [disk | {"device": device} for device, disk in disks.items()]}


def wait_booted(system: RunningSystem) -> None:
    """A modelled guest starts to receive special messages as the last step of its boot."""
    sample = system.sample()
    while any(u["guest"] and u["logged_on"] and u["smsg"] != "iucv" for u in sample["users"]):
        sample = system.sample(at_s=sample["time_s"] + BOOT_POLL_S)
