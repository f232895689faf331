"""The z/VM user directory.

Passwords are dropped as each statement is read. No message quotes an operand of a statement that
can carry one, because in a faulty statement the password may stand in any position.
"""

from cpsim.config.directory.model import Directory, Link, Minidisk, User
from cpsim.config.directory.users import load_directory

__all__ = ["Directory", "Link", "Minidisk", "User", "load_directory"]
