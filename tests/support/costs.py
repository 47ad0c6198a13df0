"""For tests of what the link costs."""

import random
import re

FILE = {"Content-Type": "application/octet-stream"}


def noise(size, seed=0):
    return random.Random(f"{size} {seed}").randbytes(size)


def choices(page):
    """The addresses of a question's buttons."""
    return re.findall(r'class="button[^"]*" href="([^"]+)"', page.text)
