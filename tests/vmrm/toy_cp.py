"""A few lines of arithmetic in CP's place, to close the loop around VMRM without guests.

Each guest reads `files` pages over and over and caches what its size allows. What does not fit
in real storage is stolen, and the minidisk cache gets whatever the guests leave.
"""

import copy

from cpbase.sample import Counters
from cpbase.units import PAGES_PER_MIB as MIB

KERNEL_PAGES = 30 * MIB
READ_PAGES_PER_S = 3 * MIB


def _counters():
    return dict.fromkeys(Counters.__annotations__, 0)


class ToyCp:
    def __init__(self, storage=480, xstor=160, guests=6, size=256, files=200):
        self.frames, self.xstor, self.files = storage * MIB, xstor * MIB, files * MIB
        self.time_s = 0.0
        self.loaded = True
        self.mdc_on = True
        self.cache = 0
        self.counters = _counters()
        self.balloons = {}
        self.users = {}
        for number in range(1, guests + 1):
            self.log_on(f"LINUX{number:02}", size)

    def log_on(self, userid, size):
        self.balloons[userid] = 0
        self.users[userid] = {
            "userid": userid,
            "guest": True,
            "logged_on": True,
            "resets": 1,
            "storage_pages": size * MIB,
            "resident_pages": KERNEL_PAGES,
            "shared_pages": 0,
            "xstor_pages": 0,
            "dasd_pages": 0,
            "smsg": "iucv",
            "last_smsg": None,
            "counters": _counters(),
            "census": None,
            "stats": None,
        }

    def reset(self, userid):
        self.balloons[userid] = 0
        self.users[userid]["resets"] += 1
        self.users[userid] |= {"last_smsg": None, "resident_pages": KERNEL_PAGES}

    def smsg(self, userid, text, sender="VMRMSVM"):
        self.users[userid]["last_smsg"] = {"sender": sender, "text": text}
        if sender == "VMRMSVM":
            self.balloons[userid] = int(text.split()[-1])

    def size(self, userid):
        return self.users[userid]["storage_pages"] - self.balloons[userid]

    def sizes_mib(self):
        return {self.size(u) // MIB for u, user in self.users.items() if user["logged_on"]}

    def advance(self, seconds):
        self.time_s += seconds
        present = [user for user in self.users.values() if user["logged_on"]]
        read = sum(self._serve(user, seconds) for user in present)
        held = sum(user["resident_pages"] for user in present)
        if self.loaded and held > self.frames:
            touched = READ_PAGES_PER_S * seconds * len(present)
            self.counters["stolen_stable"] += int(touched * (1 - self.frames / held))
        hits = int(read * self.cache / self.files)
        self.counters["mdc_hits"] += hits
        self.counters["mdc_misses"] += read - hits
        room = max(0, self.frames + self.xstor - held) if self.mdc_on else 0
        self.cache = min(self.files, room, self.cache + read)

    def _serve(self, user, seconds):
        wanted = KERNEL_PAGES + self.files if self.loaded else user["resident_pages"]
        user["resident_pages"] = min(wanted, self.size(user["userid"]))
        missing = min(1, (wanted - user["resident_pages"]) / self.files) if self.loaded else 0
        read = int(READ_PAGES_PER_S * seconds * missing)
        user["counters"]["disk_reads"] += read // 16
        return read

    def sample(self):
        mdc = {
            "on": self.mdc_on,
            "storage_pages": self.cache,
            "xstor_pages": 0,
            "storage_limits": {"min_pages": 0, "max_pages": self.frames},
            "xstor_limits": {"min_pages": 0, "max_pages": self.xstor},
        }
        return {
            "time_s": self.time_s,
            "storage": {
                "frames": self.frames,
                "free_frames": 0,
                "cp_frames": 0,
                "xstor_pages": self.xstor,
            },
            "mdc": mdc,
            "counters": dict(self.counters),
            "users": copy.deepcopy(list(self.users.values())),
        }
