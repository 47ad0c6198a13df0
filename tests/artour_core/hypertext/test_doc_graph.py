from artour_core.hypertext.doc_graph import doc_graph, labels_above

URL = "http://lab.test/people/"


def paths(html):
    graph = doc_graph(URL, html.encode(), "text/html; charset=utf-8")
    return [" > ".join([*labels_above(graph, edge), edge.label]) for edge in graph if not edge.url]


def test_headings_and_lists_describe_what_is_below_them():
    assert paths(
        """<title>Lab people</title><H1>Convener</H1><UL><LI><A href="/chair">The chair</A></UL>
        <H1>Members</H1><H2>PhD</H2><UL><LI>First<UL><LI><p>Tides</UL><LI>Second</UL><H2>MSc</H2><p>None <b>yet</b>"""
    ) == [
        "Lab people",
        "Convener",
        "Convener > The chair",
        "Members",
        "Members > PhD",
        "Members > PhD > First",
        "Members > PhD > First > Tides",
        "Members > PhD > Second",
        "Members > MSc",
        "Members > MSc > None yet",
    ]


def test_a_heading_in_a_menu_heads_nothing_after_it_and_scripts_are_not_text():
    html = "<nav><h3>Menu</h3>Home</nav><script>x()</script><dl><dt>Neap<dd>Small<dt>Spring<dd>Large</dl>End"
    assert paths(html)[1:] == [
        "Menu",
        "Menu > Home",
        "Neap",
        "Neap > Small",
        "Spring",
        "Spring > Large",
        "End",
    ]


def test_a_page_does_not_stand_under_the_menu_before_it():
    assert paths("<div role=navigation><h2>Menu</h2></div><h3>Tides</h3>")[1:] == ["Menu", "Tides"]
    assert paths("<h3>Menu</h3><article><h1>Tides</h1>Noon")[1:] == ["Menu", "Tides", "Tides > Noon"]


def test_links_are_resolved_labelled_and_told_local_from_global():
    html = b"""<base href="/a/"><a href="b#c">Near</a> <a href="//www.lab.test"><img alt="Far"></a>
        <a href="mailto:x@lab.test">Mail</a> <a href="#top">Top</a>"""
    links = [(edge.label, edge.url, edge.is_local) for edge in doc_graph(URL, html, "text/html") if edge.url]
    assert links == [("Near", "http://lab.test/a/b", True), ("Far", "http://www.lab.test/", False)]


def test_deep_nesting_is_read():
    assert paths("<div>" * 3000 + "deep")[-1] == "deep"
