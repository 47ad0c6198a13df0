from decimal import Decimal

import pytest

from artour_core.jobs.watch.conditions import Condition
from artour_core.jobs.watch.figures import figure_in, has_decimal_comma

URL = "http://site.test/"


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


def test_of_two_prices_neither_is_guessed():
    with pytest.raises(ValueError, match="several"):
        figure_in("$1,499 $1,299", frozenset(), False)


@pytest.mark.parametrize(
    "phrase", ["below", "below cheap", "above 1 and 2", "above 5k", "changes by 0%", "changes 5"]
)
def test_a_condition_without_its_number_is_refused(phrase):
    with pytest.raises(ValueError):
        Condition.of(phrase)


async def told(agent, web, texts, **terms):
    """The notices that each text brings."""
    seen, each_time = set(), []
    for text in texts:
        web[URL] = f"<p>{text}"
        news = (await agent.run(URL, **terms))[1]
        fresh = [notice for notice in news.notices if notice not in seen] if news else []
        seen.update(fresh)
        each_time.append(" ".join(notice.text for notice in fresh))
    return each_time


async def test_a_limit_gives_a_notice_with_the_figure_each_time_it_is_crossed(agent, web):
    prices = "$1,299.00", "$999.50", "$998", "$1,000", "$20"
    assert await told(agent, web, prices, when=["below 1,000"]) == [
        "",
        "It is $999.50, which is below 1,000.",
        "",
        "",
        "It is $20, which is below 1,000.",
    ]


@pytest.mark.parametrize("amount", ["10%", "0.3"])
async def test_a_change_is_measured_from_the_last_notice(agent, web, amount):
    found = await told(
        agent, web, ["3,0 m", "3,1 m", "3,2 m", "3,3 m", "3,4 m", "2,9 m"], when=[f"changes by {amount}"]
    )
    assert found == ["", "", "", "It has gone from 3,0 m to 3,3 m.", "", "It has gone from 3,3 m to 2,9 m."]


async def test_a_unit_picks_the_figure_and_a_doubt_is_told_without_silencing_other_conditions(agent, web):
    texts = "Waves 2 m, wind 20 kn", "Waves 4 m, wind 35 kn", "Storm. Wind 40 kn to 50 kn"
    found = await told(agent, web, texts, when=["above 30 kn", "appears storm"])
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
    agent, web, phrase, quiet, telling
):
    first, second = await told(agent, web, [quiet, telling], when=[phrase])
    assert not first and second.startswith("It ") and telling.partition(",")[0] in second


async def test_each_condition_has_its_own_figure_and_none_of_another_quantity(agent, web):
    texts = "Waves 2 m, wind 20 kn", "Waves 4 m, wind 25 kn", "Wind 20 kn"
    assert await told(agent, web, texts, when=["above 30 kn", "above 3 m"]) == [
        "",
        "It is 4 m, which is above 3 m.",
        "There is no figure in m where the watch looks.",
    ]


async def test_two_cells_are_not_one_figure(agent, web):
    rows = [f"<table><tr><td>Gauge 7<td>{level} cm</table>" for level in (120, 510)]
    assert await told(agent, web, rows, when=["above 500 cm"]) == ["", "It is 510 cm, which is above 500 cm."]
