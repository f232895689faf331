"""The disks that an experiment can ask for by name."""

from dataclasses import replace

from cpsim.build.cache import Recipe, Versions
from cpsim.disk_image import inspect_image
from cpsim.image import database, debian
from cpsim.spec import GuestSpec, StockDisk, SystemSpec, TemporaryDisk


def with_stock_disks(spec: SystemSpec) -> SystemSpec:
    """Each is now an image, which is made if the cache lacks it."""
    images = {}
    for stock in _asked_for(spec):
        recipe, name = _recipe(stock)
        images[stock] = inspect_image(recipe.ensure().directory / name)

    def resolved(disk: TemporaryDisk) -> TemporaryDisk:
        return replace(disk, base=images[disk.base]) if isinstance(disk.base, StockDisk) else disk

    def equipped(guest: GuestSpec) -> GuestSpec:
        return replace(guest, temporary_disks=tuple(map(resolved, guest.temporary_disks)))

    return replace(spec, guests=tuple(map(equipped, spec.guests)))


def stock_versions(spec: SystemSpec) -> Versions:
    products = (_recipe(stock)[0].ensure() for stock in _asked_for(spec))
    return {name: version for each in products for name, version in each.versions.items()}


def _asked_for(spec: SystemSpec) -> list[StockDisk]:
    bases = dict.fromkeys(disk.base for guest in spec.guests for disk in guest.temporary_disks)
    return [base for base in bases if isinstance(base, StockDisk)]


def _recipe(stock: StockDisk) -> tuple[Recipe, str]:
    if stock.name == "debian":
        return debian.golden_debian(), debian.FILE_NAME
    return database.database(stock.scale), database.FILE_NAME
