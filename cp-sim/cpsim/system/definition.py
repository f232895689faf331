"""The document that CP starts from. cp-sim/control/src/definition.rs explains each field."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from cpbase.units import PAGE_BYTES
from cpsim.build import Products, cache_directory
from cpsim.passwords import passwords_in
from cpsim.spec import VMRM_USERID, DiskSpec, GuestSpec, SystemSpec
from cpsim.system.logs import Logs
from cpsim.system.qemu import (
    BALLOON_DEVICE,
    all_disks,
    card_devices,
    extent_bytes,
    guest_argv,
    kernel_parameters,
    mode_parm,
)
from cpsim.system.rundir import RunDirectory

SSH_PORT = 22
HTTP_PORT = 80
AGENT_PORT = 1023
VMRM_CLASSES = "AEG"


def paging_directory(spec: SystemSpec) -> Path:
    return (spec.paging_directory or cache_directory()).absolute()


def disk_document(disk: DiskSpec) -> dict[str, object]:
    path = disk.path.absolute() if disk.descriptor is None else f"/proc/self/fd/{disk.descriptor}"
    return {
        "device": disk.device,
        "medium": disk.medium,
        "path": str(path),
        "format": disk.format,
        "backing": [
            {"path": str(layer.path.absolute()), "format": layer.format} for layer in disk.backing
        ],
        "offset_bytes": disk.offset_bytes,
        "size_bytes": extent_bytes(disk),
        "writable": disk.writable,
        "cached": disk.cached,
        "swap": disk.swap,
        "link": asdict(disk.link),
        "origin": disk.origin and asdict(disk.origin),
    }


@dataclass(frozen=True)
class Definition(ABC):
    spec: SystemSpec
    directory: RunDirectory
    logs: Logs
    program: Path

    def document(self, autolog: Collection[str]) -> dict[str, object]:
        """CP logs on the users in `autolog` by itself."""
        spec = self.spec
        guests = [self._guest(self._paced(guest), guest.userid in autolog) for guest in spec.guests]
        return {
            "control_socket": str(self.directory.control_socket),
            "paging_directory": str(paging_directory(spec)),
            "level": spec.level,
            "storage_pages": spec.storage_bytes // PAGE_BYTES,
            "xstor_pages": spec.xstor_bytes // PAGE_BYTES,
            "paging_pages": spec.paging_bytes // PAGE_BYTES,
            "mdc": spec.mdc,
            "mdc_arbiter": spec.mdc_arbiter,
            "cp_storage": spec.cp_storage,
            "essa": spec.essa,
            "discard": spec.discard,
            "seed": spec.seed,
            "inject": spec.inject,
            "devices": asdict(spec.devices),
            "users": [*guests, self._vmrm(VMRM_USERID in autolog)],
            "absent_users": [
                {"userid": userid, "disks": [*map(disk_document, disks)]}
                for userid, disks in spec.absent_users
            ],
        }

    @abstractmethod
    def images(self) -> list[DiskSpec]:
        """Every extent of a file that CP may open."""

    @abstractmethod
    def _argv(self, guest: GuestSpec) -> list[str]: ...

    @abstractmethod
    def _devices(self, guest: GuestSpec) -> dict[str, object]: ...

    def _paced(self, guest: GuestSpec) -> GuestSpec:
        """A hasty VMRM gets statistics as often as QEMU can ask for them."""
        balloon, vmrm = guest.balloon, self.spec.vmrm
        if balloon and vmrm and vmrm.interval_s < balloon.statistics_interval_s:
            return replace(guest, balloon=replace(balloon, statistics_interval_s=1))
        return guest

    def _guest(self, guest: GuestSpec, autolog: bool) -> dict[str, object]:
        userid = guest.userid
        return {
            "userid": userid,
            "classes": guest.classes,
            "autolog": autolog,
            "argv": self._argv(guest),
            "log": str(self.logs.user(userid)),
            "commands": list(guest.commands),
            "machine": self._machine(guest),
        }

    def _machine(self, guest: GuestSpec) -> dict[str, object]:
        device = {"device": guest.free_device(BALLOON_DEVICE)}
        return {
            "storage_pages": guest.storage_bytes // PAGE_BYTES,
            "max_storage_pages": (guest.max_storage_bytes or guest.storage_bytes) // PAGE_BYTES,
            "standby_pages": guest.standby_bytes // PAGE_BYTES,
            "reserved_pages": guest.reserved_bytes // PAGE_BYTES,
            "cpus": guest.cpus,
            "max_cpus": max(guest.cpus, guest.max_cpus),
            "cards": card_devices(guest),
            "memassist": guest.memassist,
            "balloon": asdict(guest.balloon) | device if guest.balloon else None,
            **self._devices(guest),
        }

    def _vmrm(self, autolog: bool) -> dict[str, object]:
        files = self.directory.vmrm_settings, self.directory.control_socket, self.logs.decisions
        return {
            "userid": VMRM_USERID,
            "classes": VMRM_CLASSES,
            "autolog": autolog,
            "argv": [sys.executable, "-m", "vmrm", *map(str, files)],
            "log": str(self.logs.user(VMRM_USERID)),
        }


@dataclass(frozen=True)
class LiveDefinition(Definition):
    products: Products

    def images(self) -> list[DiskSpec]:
        disks = (disk for guest in self.spec.guests for disk in all_disks(guest, self.products))
        return [disk for disk in disks if disk.medium == "image"]

    def _argv(self, guest: GuestSpec) -> list[str]:
        console = self.directory.console_socket(guest.userid)
        return guest_argv(guest, self.products, console, self.spec.accelerator)

    def _devices(self, guest: GuestSpec) -> dict[str, object]:
        forwards = [
            {"socket": str(self.directory.http_socket(guest.userid)), "port": HTTP_PORT},
            {"socket": str(self.directory.agent_socket(guest.userid)), "port": AGENT_PORT},
            {"socket": str(self.directory.ssh_socket(guest.userid)), "port": SSH_PORT},
        ]
        ipl, parameters = guest.ipl, kernel_parameters(guest)
        return {
            "disks": [*map(disk_document, all_disks(guest, self.products))],
            "forwards": forwards if guest.has_network else [],
            "parameters": "" if ipl else parameters,
            "ipl": ipl and {"device": ipl.device, "loadparm": ipl.loadparm, "parm": parameters},
            "kvm": self.spec.accelerator == "kvm",
            "mode_parm": mode_parm(guest),
            "console": {
                "log": str(self.logs.console(guest.userid)),
                "passwords": passwords_in(guest.parameters),
            },
        }
