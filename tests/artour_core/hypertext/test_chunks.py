import pytest

from artour_core.hypertext.embeds.chunks import chunks_of

SITE = "https://example.com"


@pytest.mark.parametrize(
    ("script", "source", "expected"),
    [
        (
            "/app/static/js/main.js",
            'r.u=e=>"static/js/"+e+"."+{7:"ab",3e3:"cd"}[e]+".chunk.js",'
            'r.miniCssF=e=>"static/css/"+e+"."+{7:"ef"}[e]+".css"',
            ["/app/static/js/7.ab.chunk.js", "/app/static/js/3000.cd.chunk.js", "/app/static/css/7.ef.css"],
        ),
        (
            "/runtime.js",
            'n.u=function(t){return""+({1:"maps"}[t]||t)+"."+{1:"a",2:"b"}[t]+".js"};n.p="/built/"',
            ["/built/maps.a.js", "/built/2.b.js"],
        ),
        (
            "/ui/assets/index.js",
            'const d=(i,m=d,f=(m.f||(m.f=["assets/Map-1.js","assets/Map-2.css"])))=>i;'
            'import("./Map-1.js");import"./x.js"',
            ["/ui/assets/Map-1.js", "/ui/assets/x.js", "/ui/assets/Map-2.css"],
        ),
        (
            "/js/main.js",
            'n.u=e=>7===e?"js/7.a.js":e===8?"js/"+e+".b.js":"js/"+e+"."+{9:"c"}[e]+".js",'
            'n.k=e=>7===e?"css/7.css":void 0',
            ["/js/7.a.js", "/js/8.b.js", "/js/9.c.js", "/css/7.css"],
        ),
        ("/a.js", 'a.u=b+"c.js"; log("see notes.js"); import(name)', []),
    ],
)
def test_chunks_are_named_as_their_bundler_would(script, source, expected):
    assert chunks_of(source, SITE + script, f"{SITE}/") == [SITE + each for each in expected]
