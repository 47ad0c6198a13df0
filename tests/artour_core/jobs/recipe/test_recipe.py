"""Recipe files, as people type them."""

import re
from pathlib import Path

import pytest

from artour_core.jobs.recipe.messages import Spec
from artour_core.jobs.recipe.recipe import recipe_of

START = 'start = "https://site.test/"\n'
FIELD = 'fields.a = "a"\n'


def test_parameters_fill_the_starts_and_stay_in_their_part():
    text = f'start = "{{site}}/{{port}}?q={{words}}"\n{FIELD}[parameters]\nport = [1, "a b/c?"]\nwords = "x"'
    recipe = recipe_of(Spec(text, {"site": ["site.test/tides"], "words": ["é&b=/#"]}))
    assert recipe.starts == [
        ("https://site.test/tides/1?q=%C3%A9%26b%3D%2F%23", {"port": "1"}),
        ("https://site.test/tides/a%20b/c%3F?q=%C3%A9%26b%3D%2F%23", {"port": "a b/c?"}),
    ]
    assert recipe.columns == ["port", "a"]


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "  \n\n"])
def test_line_ends_and_a_byte_order_mark_change_nothing(line_end):
    text = f'{START}every = "2h"\n{FIELD}'
    assert recipe_of(Spec("\ufeff" + text.replace("\n", line_end))) == recipe_of(Spec(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1, column 1: there is no start"),
        (f"[fields]\n{START}", "line 1, column 1: there is no start. .* above the first"),
        ("start = https://site.test/", "line 1, column 9: .*in quotation marks"),
        ("start = “https://site.test/”", "line 1, column 9: .*curly"),
        (START + 'fields.a = "a[b="c"]"', "line 2, column 18: .*in single ones"),
        (START + "fields.a = \"match '\\d'\"", "line 2, column 22: .*backslash"),
        (START + '[fields]\nfirst name = "a"', "line 3, column 7: .*a name with spaces"),
        (START + FIELD + FIELD, "line 3, column 15: this name is given twice"),
        (START, "line 1, column 1: the recipe takes nothing"),
        (START + '[Fields]\na = "a"', "line 2, column 2: 'Fields' means nothing here. The nearest is fields"),
        (START + "fields.a = 1", "line 2, column 8: a must be text"),
        (START + '[fields]\na = "a"\neach = "li"', "line 4, column 1: each is among the fields"),
        (START + FIELD + 'follow.b = "a"', "line 3, column 8: there is no step 'b'"),
        (START + FIELD + f"[steps.b]\n{FIELD}", "line 3, column 8: nothing leads to this step"),
        (START + 'follow.b = "a"\n[steps.b]\nfollow.b = "a"', "line 4, column 1: .*circle"),
        (
            START + f'# a = "ul >> nth x"\n{FIELD}follow.b = "a"\n[steps.b.fields]\na = "ul >> nth x"',
            "line 6, column 16: expected a place",
        ),
        (START + FIELD + 'every = "daily"', "line 3, column 10: 'daily' is not an interval"),
        (START + FIELD + 'every = "0.1m"', "line 3, column 10: .*from a minute"),
        (START + FIELD + 'key = "b"', "line 3, column 8: there is no field 'b'"),
        (START + FIELD + "[limits]\npages = 0", "line 4, column 1: the limit on pages .* 1 to 20,000, not 0"),
        (START + r'fields.a = "down a if \"x\" iff"', "line 2, column 29: expected if"),
        (START + 'fields.a = "a::attr(href)"', "line 2, column 15: .*as in: a @href"),
        (START + FIELD + '[limits]\nevery = "1d"', "line 4, column 1: .*Move it above"),
        ('start = "ftp://site.test/"\n' + FIELD, "line 1, column 10: .*not a Web address"),
        ('start = "site.test/{v}"\n' + FIELD, "line 1, column 20: give a value for v"),
        ('start = "site.test/{v}"\nparameters.v = 3.10\n' + FIELD, "line 2, column 12: v must be text"),
        (START + "#" * 20_000, "line 1, column 1: .*over the limit"),
        (START + "a = " + "[" * 5000, "line 1, column 1: .*nested"),
    ],
    ids=lambda value: value[:40],
)
def test_a_fault_has_its_line_column_and_cause(text, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        recipe_of(Spec(text))


def test_the_recipes_in_the_manual_are_sound():
    texts = re.findall(
        r"```toml\n(.*?)```", (Path(__file__).parents[4] / "docs/recipes.md").read_text(), re.S
    )
    assert texts and all(recipe_of(Spec(text)).columns for text in texts)
