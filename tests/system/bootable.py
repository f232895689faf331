"""A small disk with a real boot record: the built root image and kernel, and zipl run on them."""

from cpsim.build import ensure_products
from cpsim.image.debian import FIRST_SECTOR, partition_table
from cpsim.spec import DiskSpec
from cpsim.system import start
from tests.support import disk_node, linux, small_system

MENU = """
[defaultboot]
defaultmenu = menu
[first]
target = /mnt/boot
image = /mnt/boot/kernel
parameters = "root=PARTUUID=12345678-01 rootwait rw entry=1"
[second]
target = /mnt/boot
image = /mnt/boot/kernel
parameters = "root=PARTUUID=12345678-01 rootwait rw entry=2"
:menu
target = /mnt/boot
1 = first
2 = second
default = 1
"""


def make_bootable(path):
    products = ensure_products()
    root, start_bytes = products.root_image.read_bytes(), FIRST_SECTOR * 512
    table = partition_table(0x12345678, start_bytes + len(root))
    path.write_bytes(table.ljust(start_bytes, b"\0") + root)
    guest = linux(disks=(DiskSpec(0x201, path, writable=True),))
    with start(small_system(guest)) as system:
        make_room = "rm -rf /mnt/usr/share /mnt/usr/lib/*/perl*; mkdir -p /mnt/boot"
        system.shell("LINUX01", f"mount $(realpath {disk_node(0x201)})1 /mnt; {make_room}")
        for name, data in (("kernel", products.kernel.read_bytes()), ("zipl.conf", MENU.encode())):
            done = system.execute("LINUX01", ["dd", f"of=/mnt/boot/{name}", "bs=64k"], stdin=data)
            assert done.status == 0, done.stderr
        system.shell("LINUX01", "zipl -c /mnt/boot/zipl.conf && umount /mnt")
    return path
