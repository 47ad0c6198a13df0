from tests.support.packages import linking
from tests.support.views import add_view, change_view


def test_a_damaged_index_is_made_again_in_the_next_round(world, origin):
    ssi = world.ssi()
    origin.serve("/tides", "<title>Tides</title><p>High water at noon")
    assert add_view(ssi, "port", origin.serve("/", linking("tides")))["pages"] == 2
    ssi.stop()
    (index,) = (ssi.data / "ssi/views").glob("*.db")
    index.write_bytes(b"\xff" * index.stat().st_size)
    ssi.start()
    rebuilt = change_view(ssi, "port", refresh=True)
    assert (rebuilt["state"], rebuilt["pages"], len(origin.requests("/tides"))) == ("ready", 2, 2)
