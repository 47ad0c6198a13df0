"""The tests' artour command, with a wall clock that a test moves by writing to a file."""

import mmap
import os
import struct
import time

from tests.support.launcher import main

with open(os.environ["ARTOUR_TEST_CLOCK"], "rb") as file:
    _offset = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
_true_time = time.time
time.time = lambda: _true_time() + struct.unpack("d", _offset)[0]
if __name__ == "__main__":
    main()
