"""The first Python that the lab's worker runs."""

import gc
import logging
import sys
from importlib import import_module
from types import ModuleType

sys.dont_write_bytecode = True
sys.path.insert(0, "/packages")
logging.disable()  # The page shows what VMRM would log.
# cpsim imports these to look after a host's processes, which it never does in a browser.
sys.modules.update({name: ModuleType(name) for name in ("fcntl", "psutil", "resource")})

# Imports make little garbage, and looking for it would delay the first picture.
gc.disable()
import_module("cpsim.lab.session")
gc.freeze()
gc.enable()
