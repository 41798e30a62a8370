"""The entry points, and the one table of features.

Every program starts here, so this is where the process is set up, before any library is loaded.
"""

import atexit
import gc
import os

# Modules and batches are many small objects in no cycle. Looking for cycles among them at Python's usual
# rate, and again at the exit, takes a fifth of a short command's time and an eighth of an import's.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
# To find its plugins, pydantic would read the metadata of every installed package.
os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "true")
