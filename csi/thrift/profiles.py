"""Link profiles: how sparing to be on one kind of link, and what it costs."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

type ImageSetting = Literal["auto", "original", "lean", "tiny", "off"]
type Amount = Annotated[float, Meta(ge=0, le=1e9)]

MB = 1_000_000
"""As carriers bill it."""


class Profile(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    metered: bool = True
    images: ImageSetting = "auto"
    push: bool = True
    hold_queue: bool = False
    ask_above_mb: Amount = 10
    block_browser_traffic: bool = True
    price_per_mb: Amount = 0
    budget_mb: Amount = 0
    budget_money: Amount = 0
    budget_period: Literal["day", "month"] = "month"


# None has a price, because only the user knows their tariff.
_BUILT_IN: dict[str, dict[str, Any]] = {
    "unmetered": {"metered": False},
    "mobile": {},
    "satellite": {"images": "tiny", "ask_above_mb": 1},
    "minimal": {"images": "off", "push": False, "hold_queue": True, "ask_above_mb": 0.2},
}


def profiles_from(tables: dict[str, dict[str, Any]]) -> dict[str, Profile]:
    """The built-in profiles and the user's. A table with a built-in name changes only what it names."""
    merged = dict(_BUILT_IN)
    for name, table in tables.items():
        changes = {key.lower().replace("-", "_"): value for key, value in table.items()}
        merged[name.lower()] = merged.get(name.lower(), {}) | changes
    return {name: _checked(name, table) for name, table in merged.items()}


def _checked(name: str, table: dict[str, Any]) -> Profile:
    try:
        profile = msgspec.convert(table, Profile, strict=False)
    except msgspec.ValidationError as error:
        reason = str(error).replace(" - at `$.", " for `").replace("`", "")
        raise ValueError(f"in the profile {name}: {reason[0].lower()}{reason[1:]}") from None
    if profile.budget_money and not profile.price_per_mb:
        raise ValueError(f"the profile {name} needs a price_per_mb, or its budget_money is never reached")
    return profile
