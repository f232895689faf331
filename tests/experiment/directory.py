"""A site with guests of three sizes and two loads, and minidisks where a workload's would be."""

DIRECTORY = """
PROFILE LINUX
  IPL CMS
USER WEB1 SESAME 128M 1G G
  INCLUDE LINUX
  MDISK 0200 3390 1 10 VOL001 MR
USER DB SESAME 192M 1G G
  INCLUDE LINUX
  MDISK 0201 3390 11 10 VOL001 MR
  MDISK 0202 3390 1 10 BLANK1 MR
USER WEB2 SESAME 160M 1G G
  INCLUDE LINUX
  LINK DB 0201 0300 RR
USER SPARE SESAME 128M 1G G
USER TCPIP SESAME 32M 32M ABG
"""
EXPERIMENT = """
[directory]
file = "user.direct"

[system]
storage = "256M"

[workload]
files = 90

[groups.web]
users = ["WEB*"]

[groups.database]
users = "db"
workload = { kind = "dirty", size = "48M", dirty_expiry = "1h" }

[groups.rest]
workload.kind = "idle"

[vmrm]
interval = "2s"

[run]
measure = "10s"
"""


def write_site(folder):
    (folder / "user.direct").write_text(DIRECTORY)
    (folder / "site.toml").write_text(EXPERIMENT)
    return folder / "site.toml"
