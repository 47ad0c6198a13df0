"""The names that forms give to their fields."""

import re


def words_of(name: str) -> str:
    """Spells `cardNumber`, `card[number]` and "Card number" alike, as `card_number`."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).lower().strip("_")
