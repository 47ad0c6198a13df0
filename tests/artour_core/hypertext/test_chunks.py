import pytest

from artour_core.hypertext.embeds.chunks import chunks_of, outline_of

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
        ("/js/a.js", 'n.u=e=>e+".js?v="+{4:"ab"}[e],n.g=1', ["/js/4.js?v=ab"]),
        (
            "/js/a.js",
            'n.u=e=>e+".js",n.miniCssF=e=>e+".css";0!==i[e]&&{5:1,6:1}[e]&&t()',
            ["/js/5.css", "/js/6.css"],
        ),
        (
            "/assets/index.js",
            '_(()=>import("./Map.js"),["assets/Map.js","assets/Map.css"]);'
            'new Worker(new URL("/assets/sort.js",import.meta.url))',
            ["/assets/Map.js", "/assets/sort.js", "/assets/Map.css"],
        ),
        ("/a.js", 'a.u=b+"c.js"; log("see notes.js"); import(name)', []),
    ],
)
def test_chunks_are_named_as_their_bundler_would(script, source, expected):
    assert chunks_of(source, SITE + script, f"{SITE}/") == [SITE + each for each in expected]


def test_a_runtime_with_no_table_names_the_ids_that_other_scripts_ask_for():
    main = outline_of("(self.webpackChunkapp||=[]).push([[1,2],{3:(e,t,n)=>n.e(7).then(n.e(3e3),K.e(t))}])")
    assert (main.bundle, main.asked, main.held, main.runtime) == (
        "webpackChunkapp",
        {"7", "3000"},
        {"1", "2"},
        "",
    )
    runtime = outline_of('n.u=e=>({7:"map"}[e]||e)+".js",n.p="/built/"').runtime
    assert chunks_of(runtime, f"{SITE}/runtime.js", SITE, sorted(main.asked)) == [
        f"{SITE}/built/map.js",
        f"{SITE}/built/3000.js",
    ]
    assert not outline_of('n.u=e=>e+"."+{7:"ab"}[e]+".js"').runtime
