"""Packages on artour's own pages, in Chromium."""

from playwright.sync_api import expect

from tests.support.packages import linking, packaged

HOME = "http://artour.web.express"


def test_a_package_is_made_approved_exported_and_imported_from_the_pages(csi, origin, page, tmp_path):
    expect.set_options(timeout=30_000)
    url = origin.serve("/", "<title>&lt;b&gt;Tides</title><img src=gone.png>")
    (tmp_path / "bookmarks.html").write_text(
        f'<DL><DT><A HREF="{url}">x</A>\n<DT><A HREF="place:x">y</A></DL>'
    )
    page.goto(f"{HOME}/cache/")
    page.click("text=Make or import a package")
    page.fill("#name", "<i>trip")
    page.fill("#urls", "my </textarea> notes")
    page.select_option("#every", "every day")
    page.click("text=Make package")
    expect(page.get_by_role("alert")).to_contain_text("'my' is not a Web address")
    expect(page.locator("#urls")).to_have_value("my </textarea> notes")
    page.fill("#urls", "")
    page.set_input_files("#file", tmp_path / "bookmarks.html")
    page.fill("#budget", "0")
    page.click("text=Make package")
    expect(page.locator("main")).to_contain_text("Line 2: 'place:x' is not a Web address")
    page.click("text=Fetch it anyway")
    expect(page.locator(".rows")).to_contain_text("gone.png: The site answered with status 404")
    page.click("text=Stop its schedule")
    expect(page.locator("main")).not_to_contain_text("Refreshed every")
    expect(page.locator("h1")).to_contain_text("not ready")
    with page.expect_download() as download:
        page.click("button:has-text('Export')")
    download.value.save_as(tmp_path / "copy.warc.gz")
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("button:has-text('Delete')")
    expect(page.locator("main")).to_contain_text("Deleted.")
    page.set_input_files("[aria-label^=WARC]", tmp_path / "copy.warc.gz")
    page.click("button:text-is('Import')")
    expect(page.locator(".rows")).to_contain_text("<b>Tides")


def test_an_offline_page_marks_the_saved_links_of_its_own_site_when_asked(csi, origin, page):
    origin.serve("/saved", "Here")
    other = origin.url("/saved", "other.test")
    url = origin.serve("/", linking("saved", "saved#part", "saved?</style>", "unsaved", other))
    packaged(csi, "marks", url, origin.url("/saved"), origin.url("/saved?</style>"), other)
    csi.cut()

    def marked():
        page.goto(url)
        return page.eval_on_selector_all(
            "body > a", "all => all.map(a => getComputedStyle(a, '::after').content != 'none')"
        )

    assert not any(marked())
    csi.call("package.mark_links", on=True)
    assert marked() == [True, True, True, False, False]
