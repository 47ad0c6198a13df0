"""Link profiles: how sparing to be on one kind of link, and what it costs."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.inspect import BoolType, DictType, FloatType, IntType, LiteralType, type_info

type ImageSetting = Literal["auto", "original", "lean", "tiny", "off"]
type PageSetting = Literal["auto", "full", "lite", "text"]
type Amount = Annotated[float, Meta(ge=0, le=1e9)]

MB = 1_000_000
"""As carriers bill it."""
LISTS = ("networks", "only_hosts")


class Profile(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    metered: bool = True
    images: ImageSetting = "auto"
    pages: PageSetting = "auto"
    push: bool = True
    hold_queue: bool = False
    ask_above_mb: Amount = 10
    block_browser_traffic: bool = True
    price_per_mb: Amount = 0
    budget_mb: Amount = 0
    budget_money: Amount = 0
    budget_period: Literal["day", "month"] = "month"
    budget_start_day: Annotated[int, Meta(ge=1, le=31)] = 1
    allowance_mb: Amount = 0
    allowances: dict[str, Amount] = {}
    networks: tuple[str, ...] = ()
    only_hosts: tuple[str, ...] = ()

    def price_of(self, size_bytes: float) -> float:
        return self.price_per_mb * size_bytes / MB


# None has a price, because only the user knows their tariff.
BUILT_IN: dict[str, dict[str, Any]] = {
    "unmetered": {"metered": False},
    "mobile": {},
    "satellite": {"images": "tiny", "pages": "lite", "ask_above_mb": 1},
    "minimal": {"images": "off", "pages": "text", "push": False, "hold_queue": True, "ask_above_mb": 0.2},
}


def profiles_from(tables: dict[str, dict[str, Any]]) -> dict[str, Profile]:
    """The built-in profiles and the user's. A table with a built-in name changes only what it names."""
    merged = dict(BUILT_IN)
    for name, table in tables.items():
        changes = {key.lower().replace("-", "_"): value for key, value in table.items()}
        merged[name.lower()] = merged.get(name.lower(), {}) | changes
    return {name: _checked(name, table) for name, table in merged.items()}


def _checked(name: str, table: dict[str, Any]) -> Profile:
    try:
        profile = msgspec.convert(
            {key: _as_meant(key, value) for key, value in table.items()}, Profile, strict=False
        )
    except msgspec.ValidationError as error:
        key = str(error).partition("`$.")[2].rstrip("`").partition("[")[0]
        raise ValueError(f"in the profile {name}, {_complaint(table, key)}") from None
    if profile.budget_money and not profile.price_per_mb:
        raise ValueError(f"the profile {name} needs a price_per_mb, or its budget_money is never reached")
    for pattern in profile.networks:
        try:
            networks_in(pattern)
        except ValueError:
            raise ValueError(
                f"in the profile {name}, {pattern!r} is not a network. Write it like 203.0.113.0/24, "
                "or like 192.168.1.0/24 via 203.0.113.0/24"
            ) from None
    return msgspec.structs.replace(profile, metered=True) if profile.price_per_mb else profile


def networks_in(pattern: str) -> list[IPv4Network | IPv6Network]:
    """One, or the two of "OWN via SEEN". Raises ValueError for anything else."""
    return [ip_network(each.strip(), strict=False) for each in pattern.split(" via ", 1)]


def items_in(text: str) -> list[str]:
    return [" ".join(each.split()) for each in re.split(r"[,;\n]", text.lower()) if each.strip()]


def _as_meant(key: str, value: object) -> object:
    if not isinstance(value, str):
        return value
    word = value.strip().lower()
    items = items_in(word)
    if key in LISTS:
        return items
    if key == "allowances":
        return {each.partition("=")[0].strip(): each.partition("=")[2].strip() for each in items}
    return {"yes": True, "no": False}.get(word, word)


def _complaint(table: dict[str, Any], key: str) -> str:
    kinds = {field.name: type_info(field.type) for field in msgspec.structs.fields(Profile)}
    if unknown := sorted(table.keys() - kinds.keys()):
        return f"there is no {unknown[0]!r}. Choose from {', '.join(kinds)}"
    if isinstance(kind := kinds[key], LiteralType):
        wanted = f"one of {', '.join(map(str, kind.values))}"
    else:
        wanted = {
            BoolType: "yes or no",
            IntType: "a day of the month, from 1 to 31",
            DictType: "names with their megabytes, written like anna=20, ben=5",
            FloatType: "a number from 0 to a billion, written like 6.5",
        }.get(type(kind), "a list, with commas between its items")
    return f"{key} is {table[key]!r}, and must be {wanted}"
