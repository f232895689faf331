"""The disk of the postgres workload: PostgreSQL, and pgbench's database beside it."""

import shutil

from cpbase.units import MIB
from cpsim.build import host_program, recipes, sources
from cpsim.build.cache import Recipe, Versions
from cpsim.build.choices import Choices
from cpsim.build.debian import GUEST_SUITE
from cpsim.build.job import Job
from cpsim.image.workshop import node_of, run_in_guest
from cpsim.spec import DiskSpec

RECIPE = recipes.GUEST / "postgres"
FILE_NAME = "database.img"
# The file is sparse. A long run adds to the history.
SPARE_MIB, MIB_PER_SCALE = 4096, 40


def database(scale: int) -> Recipe:
    def build(job: Job) -> Versions:
        packages, tree = sources.listed_packages(RECIPE / "packages"), job.work / "tree"
        found = sources.unpack_system(job, Choices.load(), sources.GUEST, packages, tree.name)
        shutil.copytree(RECIPE, tree / "cpsim")
        (tree / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\npostgres:x:70:70::/:/bin/sh\n")
        for applet in ("cat", "chmod", "chown", "mkdir", "mknod", "sh"):
            (tree / "bin" / applet).unlink(missing_ok=True)
            (tree / "bin" / applet).symlink_to("busybox")
        job.run("chmod", "-R", "u=rwX,go=rX", tree)
        disk = DiskSpec(0x201, job.out / FILE_NAME, writable=True)
        size = (SPARE_MIB + scale * MIB_PER_SCALE) * MIB
        options = ["-q", "-t", "ext4", "-b", "4096", "-m", "0", "-O", "^has_journal"]
        options += ["-E", "lazy_itable_init=0", "-N", "50000"]
        job.run(host_program("mke2fs"), *options, "-d", tree, disk.path, f"{size >> 10}k")
        script = f"mount {node_of(disk)} /mnt; chroot /mnt /bin/sh /cpsim/create.sh $0; umount /mnt"
        run_in_guest(job, [disk], ["sh", "-ec", script, str(scale)])
        return {"postgresql": found["postgresql-15"]}

    title = f"Making pgbench's database at scale {scale}"
    return Recipe("database", title, (RECIPE, GUEST_SUITE, str(scale)), build)
