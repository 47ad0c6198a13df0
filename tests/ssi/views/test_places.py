import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

from artour_core.storage.database import StoreError
from ssi.views.places import Places


async def test_a_place_comes_from_the_operator_or_from_a_geoip_file(tmp_path):
    writer = MMDBWriter()
    writer.insert_network(IPSet(["127.0.0.0/24"]), {"location": {"latitude": -3.73, "longitude": -38.52}})
    writer.insert_network(IPSet(["127.0.1.0/24"]), {"country": {"iso_code": "BR"}})
    writer.to_db_file(file := str(tmp_path / "city.mmdb"))
    places = Places({"127.0.0.2": (1, 2)}, file)
    hosts = "127.0.0.1", "127.0.0.2", "127.0.1.1", "127.0.2.1"
    found = [(await places.locate(f"http://{host}/")).place for host in hosts]
    assert found == [(-3.73, -38.52), (1, 2), None, None]


def test_a_file_that_is_no_geoip_database_is_refused(tmp_path):
    (file := tmp_path / "city.csv").write_text("network,latitude\n")
    with pytest.raises(StoreError, match="MaxMind DB format"):
        Places({}, str(file))
    with pytest.raises(StoreError, match="No such file"):
        Places({}, str(tmp_path / "none"))
