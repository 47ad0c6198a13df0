"""Which of a text's figures a condition is about, in the condition's unit.

Nothing is guessed: where the unit, the sign or the choice is in doubt, a ValueError says so, for the user.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache

from artour_core.jobs.watch.figures import Figure, figures_in
from artour_core.jobs.watch.units import are_alike, is_measure, quantity_of

_MAX_LISTED = 4
# The same figure, given in a second unit, is rounded.
_ROUNDING = Decimal("0.1")
_SENTENCE_END = re.compile(r"\n|[.!?] ")

type Test = Callable[[Figure], bool]


def figure_in(text: str, units: frozenset[str], decimal_comma: bool, test: Test | None = None) -> Figure:
    """The only one in one of these units or converted to that, or else the only one, or price.

    With a `test`, a doubt counts only if it could change the outcome.
    """
    is_length = "length" in map(quantity_of, units)
    figures = _figures_in(re.sub(r"(?<=\d)M\b", "m", text) if is_length else text, decimal_comma)
    if not figures:
        raise ValueError("There is no figure where the watch looks.")
    choices = _in_units(figures, units, text) if units else dict(enumerate(figures))
    if len({each.value for each in choices.values()}) > 1 and not units:
        choices = {place: each for place, each in choices.items() if each.is_money} or choices
    if len({each.value for each in choices.values()}) > 1:
        raise _several([*choices.values()], units)
    figure = replace(choices[place := min(choices)], low=min(each.low for each in choices.values()))
    _check_sign(figures[place], figure, units, test)
    if units and test and not test(figure) and (rivals := [*filter(test, _rivals(figures, place, units))]):
        raise _several([figure, *rivals], units)
    return figure


@lru_cache(maxsize=4)
def _figures_in(text: str, decimal_comma: bool) -> list[Figure]:
    """One look asks about the same few texts many times."""
    return figures_in(text, decimal_comma)


def _in_units(figures: list[Figure], units: frozenset[str], text: str) -> dict[int, Figure]:
    """By their places. A number with no unit has the condition's, unless words near it may name another."""
    numbered = list(enumerate(figures))
    found = {place: each for place, each in numbered if each.units & units}
    found = found or {place: same for place, each in numbered if (same := each.in_one_of(units))}
    if not found and not (any(map(is_measure, units)) and re.search(r"[^\W\d_]", text)):
        found = {place: each for place, each in numbered if not each.units}
    if found:
        return found
    if unknown := [each for each in figures if not each.has_known_unit or "°" in each.units]:
        raise ValueError(
            f"The unit of {_listed(unknown)} cannot be read. To compare the number as the page writes it, "
            "leave the unit out of the condition."
        )
    raise ValueError(f"There is no figure in {' or '.join(sorted(units))} where the watch looks.")


def _rivals(figures: list[Figure], place: int, units: frozenset[str]) -> list[Figure]:
    """Those that may measure the same thing: later in its sentence with no unit, gusts, or in a unit like its own."""
    chosen, rivals, is_in_sentence = figures[place].in_one_of(units) or figures[place], [], False
    is_wind = "speed" in map(quantity_of, units)
    for index, each in enumerate(figures):
        is_in_sentence = index == place or (is_in_sentence and not _SENTENCE_END.search(each.lead))
        if index == place:
            if index and each.lead == " " and 0 <= figures[index - 1].value < -each.value:
                # "2 -3 m" may be a range.
                end = replace(each, low=-each.value, value=-each.value, written=each.written.lstrip("-"))
                rivals.append(end.in_one_of(units))
            continue
        if not each.has_known_unit and (is_in_sentence or (is_wind and each.is_gust)):
            rivals.append(replace(each, units=figures[place].units).in_one_of(units))
        elif any(are_alike(own, unit) for own in each.units for unit in units):
            same, margin = each.in_one_of(units), abs(chosen.value) * _ROUNDING + _ROUNDING
            if same and not same.low - margin <= chosen.value <= same.value + margin:
                rivals.append(same)
    return [each for each in rivals if each]


def _check_sign(written: Figure, figure: Figure, units: frozenset[str], test: Test | None) -> None:
    if written.minus == "none" or not written.value:
        return
    negative = replace(written, low=-written.value, value=-written.value)
    negative, zero = negative.in_one_of(units) or negative, replace(figure, low=Decimal(0), value=Decimal(0))
    if written.minus == "likely":
        is_unclear = not test or test(negative) != test(figure)
    else:
        # "Boots - $90" must not trouble a watch for a price below 50.
        is_unclear = bool(test and test(negative) and not test(figure) and not test(zero))
    if is_unclear:
        raise ValueError(f"It is not clear whether the mark beside “{written.written}” is a minus sign.")


def _several(figures: list[Figure], units: frozenset[str]) -> ValueError:
    advice = "" if units else ", or name its unit, as in 'above 30 kn'"
    return ValueError(
        f"There are several figures where the watch looks ({_listed(figures)}). Select the one that counts{advice}."
    )


def _listed(figures: list[Figure]) -> str:
    return "; ".join(f"“{each.written}”" for each in figures[:_MAX_LISTED]) + "; …" * (
        len(figures) > _MAX_LISTED
    )
