from artour_core.hypertext.embeds import Embed, Kind
from ssi.predictor import PushPredictor
from ssi.records import Records, open_database


async def test_a_push_that_went_unused_is_left_out_of_pages_like_its_own(tmp_path):
    db = await open_database(tmp_path)
    try:
        await Records(db).invite("laptop")
        predictor = PushPredictor(db, db.value("SELECT id FROM devices"))
        code, unused = [Embed("https://a.test/a.js", Kind.SCRIPT)], "https://a.test/print.png"
        predictor.visit("https://a.test/one", code)[0].named.add(unused)
        predictor.note_unused([unused])
        await db.write(("SELECT 1", ()))
        assert predictor.visit("https://a.test/two", code)[0].unused == {unused}
        assert not predictor.visit("https://a.test/unlike", [])[0].unused
    finally:
        await db.close()
