"""Who does the looking: the SSI, its peer or the laptop."""

from tests.support.origin import HTML
from tests.support.peers import make_peers
from tests.support.watches import Page, Watch, marked


def test_folders_and_files_on_the_server_and_on_the_laptop(csi, root, tmp_path):
    (deep := root / "notices" / "2027").mkdir(parents=True)
    (tool := root / "tool").write_text("echo")
    folder = Watch(csi, deep.parent, on_server=True, recursive=True)
    file = Watch(csi, tool, on_server=True, when=["executable", "moved"])
    (deep / "buoy.txt").touch()
    assert "2027/buoy.txt" in "".join(marked(folder.changed(1), 1))
    tool.chmod(0o755)
    assert file.changed(1)["notices"] == ["It is executable."]
    tool.rename(root / "tool2")
    assert file.changed(2)["notices"] == [f"It has moved to {(root / 'tool2').as_uri()}."]
    (log := tmp_path / "my log.txt").write_text("Left port")
    own = Watch(csi, log, every="1h")
    log.write_text("Left harbour")
    assert marked(own.check()["history"][0], 1) == ["harbour"]


def test_a_peer_polls_its_own_site_and_is_done_without_when_it_dies(csi, ssi, module_world, plain_origin):
    peer = module_world.ssi(min_watch_interval="0.1s")
    make_peers((ssi, "home", []), (peer, "near", ["near.test"]))
    page = Page(plain_origin, "/", "<p>one", {**HTML, "Connection": "close"})
    watch = Watch(csi, plain_origin.url("/", "near.test"))
    page.body = "<p>two"
    watch.changed(1)
    assert "look-up of near.test" in peer.log and "look-up of near.test" not in ssi.log
    peer.kill()
    page.body = "<p>three"
    assert marked(watch.changed(2), 1) == ["three"] and watch.show()["health"] == "ok"


def test_watches_of_one_public_page_share_each_request(csi, plain_origin):
    public = Page(plain_origin, "/public", "<p>Calm")
    for _ in range(4):
        Watch(csi, public.url, every="0.5s")
    clock = Page(plain_origin, "/clock", "<p>Tick")
    Watch(csi, clock.url, every="0.5s")
    public_before, clock_before = len(public.asked), len(clock.asked)
    clock.be_checked(4)
    assert len(public.asked) - public_before < 3 * (len(clock.asked) - clock_before)


def test_with_no_server_the_laptop_polls_and_a_lack_of_network_is_no_notice(module_world, plain_origin):
    alone = module_world.csi(flags=("--min-watch-interval", "0.1s"))
    page = Page(plain_origin, "/", "<p>one")
    watch, cut_off = Watch(alone, page.url), Watch(alone, plain_origin.url("/", "unknown.test"))
    page.be_checked(6)
    page.body = "<p>two"
    watch.changed(1)
    assert (cut_off.show()["health"], cut_off.show()["history"]) == ("failing", [])
    alone.stop()
