from artour_core.jobs.watch.spec import Terms

MENU, BANNER = "Gale warnings explained", "<div id=w>Gale warning: Sole</div>"
VANISHED = "The watched part is no longer on the page, so the whole page is searched."


async def test_a_banner_may_be_absent_come_and_be_taken_out(agent):
    terms = {"select": "#w", "when": ["appears gale warning", "goes gale warning"]}
    first = await agent.news_of(MENU, **terms)
    assert not first.problem and "not on the page" in first.text
    came, went = await agent.told([MENU + BANNER, MENU], **terms)
    assert came == "“gale warning” has appeared."
    assert went.startswith(VANISHED) and went.endswith("“gale warning” has gone.")


async def test_a_redesign_neither_withdraws_a_warning_nor_hides_the_next(agent):
    texts = BANNER, "Gale warning: Sole", "Calm", "Gale warning: Wight"
    assert await agent.told(texts, select="#w", when=["appears gale", "goes gale"]) == [
        "",
        f"{VANISHED} Elsewhere it says “Gale warning: Sole”.",
        "The watched part is not on the page. Elsewhere it no longer says “Gale warning: Sole”.",
        "The watched part is not on the page. Elsewhere it says “Gale warning: Wight”.",
    ]


def test_the_words_sought_are_no_part_of_the_view_that_stored_texts_are_kept_under():
    assert Terms(select="#w", ignore=["x"], when=["goes gale"]).view == "476205bb"
