"""Browse the Web over a link that is slow, costly or often gone."""

from artour.client import Client
from csi.errors import UserError

__all__ = ["Client", "UserError"]
