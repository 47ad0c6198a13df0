"""What `forks.py` imports once for all the processes that it starts."""

import gc
from importlib import import_module

for name in "artour.cli", "artour.running", "csi.serving", "ssi.interceptor", "pytest":
    import_module(name)
# A collection would make each fork copy all of this.
gc.freeze()
