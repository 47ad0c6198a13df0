"""Says what is wrong with a limit that a user gave."""

import msgspec
from msgspec.inspect import FloatType, IntType, StructType, type_info

from artour_core.jobs.crawler import Bounds


def check_limit(kind: type[Bounds], name: str, value: object) -> None:
    """Raises ValueError with the values that would do."""
    try:
        msgspec.convert({name: value}, kind, strict=False)
    except msgspec.ValidationError:
        info = type_info(kind)
        assert isinstance(info, StructType)
        match {field.name: field.type for field in info.fields}.get(name):
            case IntType(ge=least, le=most):
                wanted = f"a whole number from {least} to {most:,}"
            case FloatType(le=most):
                wanted = f"a number over 0 and up to {most:,g}"
            case _:
                names = ", ".join(kind.__struct_fields__)
                raise ValueError(f"there is no limit on {name}. There are: {names}") from None
        raise ValueError(f"the limit on {name} must be {wanted}, not {repr(value)[:40]}") from None
