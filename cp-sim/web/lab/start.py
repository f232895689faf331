"""The first Python that the lab's worker runs."""

import gc
import sys
from types import ModuleType

sys.dont_write_bytecode = True
sys.path.insert(0, "/packages")
# cpsim imports these to look after a host's processes, which it never does in a browser.
sys.modules.update({name: ModuleType(name) for name in ("fcntl", "psutil", "resource")})

# Imports make little garbage, and looking for it would delay the first picture.
gc.disable()
__import__("cpsim.lab.session")
gc.freeze()
gc.enable()
