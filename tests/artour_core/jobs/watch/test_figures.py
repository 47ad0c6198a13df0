from decimal import Decimal

import pytest

from artour_core.jobs.watch.choosing import figure_in
from artour_core.jobs.watch.conditions import Condition, Facts, Judge
from artour_core.jobs.watch.numerals import has_decimal_comma


@pytest.mark.parametrize(
    ("text", "language", "value"),
    [
        ("Now $1,299.00", "", "1299"),
        ("Wellen: 3,4 m", "", "3.4"),
        ("−0.4 °C", "", "-0.4"),
        ("-$5", "", "-5"),
        ("R1 299", "", "1299"),
        ("RM1,299.00", "", "1299"),
        ("Level - 5", "", "5"),
        ("1.299,50 €", "", "1299.5"),
        ("1\u202f299,50 kr", "", "1299.5"),
        ("CHF 1’299.–", "de-ch", "1299"),
        ("₹1,29,999", "", "129999"),
        ("1,799 €", "de", "1.799"),
        ("1.799 €", "de", "1799"),
        ("1,799 berths", "en-gb", "1799"),
        ("0,125", "en", "0.125"),
        ("１２．５", "ja", "12.5"),
        ("水位3.2米", "zh", "3.2"),
        ("1.299,- kr", "", "1299"),
        ("− 0.4 m", "", "-0.4"),
        ("minus 3 °C", "", "-3"),
        ("\u200e-\u200e3", "he", "-3"),
        ("12½ ft", "", "12.5"),
        ("-1⅛", "de", "-1.125"),
        ("3·4 m", "", "3.4"),
        ("1.2 million", "", "1200000"),
        ("£1.2m", "", "1200000"),
        ("1.2m", "", "1.2"),
        ("2,5 Millionen", "de", "2500000"),
        ("₹1.2 lakh", "", "120000"),
        ("1.2M followers", "", "1200000"),
        ("WAVES 3M", "", "3"),
        ("1 1/2 m", "", "1.5"),
        ("On 5 Jan 2027 at 3pm, 4 hours ago: 3.2", "", "3.2"),
        ("As of March 5, 2027: 12", "", "12"),
        ("1.5e-3", "", "0.0015"),
        ("CO2 at 06:30 on 2026-03-01: 412 ppm", "", "412"),
        ("12 m² for $90 (incl. 20% tax)", "", "90"),
    ],
)
def test_a_figure_is_read_however_it_is_written(text, language, value):
    assert figure_in(text, frozenset(), has_decimal_comma(language)).value == Decimal(value)


def outcome(text, phrase):
    """Whether the condition holds, or what the user is told in place of that."""
    judge, facts = Judge(bytes.decode), Facts(text.encode())
    try:
        judge.figure_in(facts.text, Condition.of(phrase))
    except ValueError as error:
        return str(error)
    return judge.all_hold([phrase], facts, facts)


@pytest.mark.parametrize(
    ("text", "met", "unmet"),
    [
        ("Böen bis 50 Knoten", "above 92 km/h", "above 93 km/h"),
        ("60 miles per hour", "above 96 km/h", "above 97 km/h"),
        ("96 km/h", "above 59 miles per hour", "above 60 miles per hour"),
        ("Ветер 18 м/с", "above 34 kn", "above 35 kn"),
        ("18 m s⁻¹", "above 34 kn", "above 35 kn"),
        ("18 Meter pro Sekunde", "above 34 kn", "above 35 kn"),
        ("Wind (m/s): 18", "above 34 kn", "above 35 kn"),
        ("Force 6 to 8", "above 39 kn", "above 40 kn"),
        ("8 Bft", "below 35 kn", "below 34 kn"),
        ("41 kn", "above force 8", "above force 9"),
        ("20 knots, gusting to 48", "above 47 kn", "above 48 kn"),
        ("20 kn, gusts 90 km/h", "above 48 kn", "above 49 kn"),
        ("121250Z 27020G48KT", "above 47 kn", "above 48 kn"),
        ("35 -45 kn", "above 44 kn", "above 45 kn"),
        ("28 kn (force 7)", "above 27 kn", "above 30 kn"),
        ("Wind 20 km/h from 270°, rain 50 mm/h", "above 10 kn", "above 11 kn"),
        ("Waves 2 m, visibility 10 km", "above 1 m", "above 3 m"),
        ("23 degrees Fahrenheit", "below -4 °C", "below -5 °C"),
        ("4 degrees below zero", "below -3", "below -4"),
        ("Feb 2 -7°C", "below -6 °C", "below -7 °C"),
        ("5°-10°C", "below 6 °C", "below 5 °C"),
        ("Visibility 1/2 mile", "below 805 m", "below 804 m"),
        ("between 2 and 4 m", "below 3 m", "below 2 m"),
        ("Balance: (42.50)", "below -42", "below -43"),
        ("Boots - $90", "below $91", "below $50"),
        ("75¢", "below $0.76", "below $0.75"),
        ("12 USD", "below $13", "below $12"),
        ("7€50", "above 7.4", "above 7.5"),
        ("3.5M", "above 3400000", "above 3500000"),
        ("2,5 млн", "above 2400000", "above 2500000"),
        ("1万2千円", "above 11999", "above 12000"),
        ("45&nbsp;kn", "above 44 kn", "above 45 kn"),
        ("35", "above 34 kn", "above 35 kn"),
    ],
)
def test_a_figure_lies_between_the_limits_that_it_should(text, met, unmet):
    assert (outcome(text, met), outcome(text, unmet)) == (True, False)


@pytest.mark.parametrize(
    ("text", "phrase", "doubt"),
    [
        ("Tuuli 25 solmua", "above 40 km/h", "unit of “25 solmua”"),
        ("Southwest 9", "above 30 kn", "unit of “9”"),
        ("28°", "below 0 °C", "unit of “28°”"),
        ("2 GB", "above 500 kB", "unit of “2 GB”"),
        ("90 zł", "below $50", "unit of “90 zł”"),
        ("30 kn, increasing 45 later", "above 40 kn", "several"),
        ("Gusts 55\nWind 30 kn", "above 40 kn", "several"),
        ("25 kn. Later force 9", "above 40 kn", "several"),
        ("2 -3 m", "above 2.5 m", "several"),
        ("– 0,7 m", "below 0.5", "minus sign"),
        ("– 0,7 m", "changes by 1", "minus sign"),
        ("Level - 5", "below 0", "minus sign"),
        ("0.7-", "below 0", "minus sign"),
    ],
)
def test_a_doubt_that_could_change_the_outcome_is_told(text, phrase, doubt):
    assert doubt in outcome(text, phrase)


def test_of_two_prices_neither_is_guessed():
    with pytest.raises(ValueError, match="several"):
        figure_in("$1,499 $1,299", frozenset(), False)


@pytest.mark.parametrize(
    "phrase", ["below", "below cheap", "above 1 and 2", "above 5k", "changes by 0%", "changes 5"]
)
def test_a_condition_without_its_number_is_refused(phrase):
    with pytest.raises(ValueError):
        Condition.of(phrase)


async def test_a_limit_gives_a_notice_with_the_figure_each_time_it_is_crossed(agent):
    prices = "$1,299.00", "$999.50", "$998", "$1,000", "$20"
    assert await agent.told(prices, when=["below 1,000"]) == [
        "",
        "It is $999.50, which is below 1,000.",
        "",
        "",
        "It is $20, which is below 1,000.",
    ]


@pytest.mark.parametrize("amount", ["10%", "0.3"])
async def test_a_change_is_measured_from_the_last_notice(agent, amount):
    found = await agent.told(
        ["3,0 m", "3,1 m", "3,2 m", "3,3 m", "3,4 m", "2,9 m"], when=[f"changes by {amount}"]
    )
    assert found == ["", "", "", "It has gone from 3,0 m to 3,3 m.", "", "It has gone from 3,3 m to 2,9 m."]


async def test_a_unit_picks_the_figure_and_a_doubt_is_told_without_silencing_other_conditions(agent):
    texts = "Waves 2 m, wind 20 kn", "Waves 4 m, wind 35 kn", "Storm. North 40 kn, south 50 kn"
    found = await agent.told(texts, when=["above 30 kn", "appears storm"])
    assert found[:2] == ["", "It is 35 kn, which is above 30 kn."]
    assert "several figures" in found[2] and "has appeared" in found[2]


@pytest.mark.parametrize(
    ("phrase", "quiet", "telling"),
    [
        ("above 3 m", "290 cm", "310 cm"),
        ("above 3 m", "2M and rising", "4 m"),
        ("below 1 km", "1,200 m", "800 m"),
        ("above 30 kn", "55 km/h", "16 m/s"),
        ("above 30 kn", "25 knots, sea 40 ft", "35 kts, sea 3 m"),
        ("below 0 C", "33°F", "31°F"),
        ("below £1", "£1.05", "99p"),
        ("below 0 °C", "1 to 3 °C", "-2 to 3 °C"),
        ("above 2.5", "1-2 m", "2-3 m"),
        ("changes by 0.2 m", "95 cm", "1.2 m"),
    ],
)
async def test_a_figure_in_another_unit_is_converted_and_a_range_counts_by_either_end(
    agent, phrase, quiet, telling
):
    first, second = await agent.told([quiet, telling], when=[phrase])
    assert not first and second.startswith("It ") and telling.partition(",")[0] in second


async def test_each_condition_has_its_own_figure_and_none_of_another_quantity(agent):
    texts = "Waves 2 m, wind 20 kn", "Waves 4 m, wind 25 kn", "Wind 20 kn"
    assert await agent.told(texts, when=["above 30 kn", "above 3 m"]) == [
        "",
        "It is 4 m, which is above 3 m.",
        "There is no figure in m where the watch looks.",
    ]


async def test_two_cells_are_not_one_figure(agent):
    rows = [f"<table><tr><td>Gauge 7<td>{level} cm</table>" for level in (120, 510, -20)]
    assert await agent.told(rows, when=["above 500 cm", "below 0 cm"]) == [
        "",
        "It is 510 cm, which is above 500 cm.",
        "It is -20 cm, which is below 0 cm.",
    ]
