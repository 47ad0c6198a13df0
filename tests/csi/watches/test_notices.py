"""Where notices go, and reminders."""

import json

from tests.support.origin import HTML
from tests.support.processes import wait_until
from tests.support.watches import Page, Watch


def test_notices_go_by_webhook_and_mail_and_to_the_laptop_only_on_request(csi, hooks, mailbox, plain_origin):
    page, hook = Page(plain_origin, "/", "<p>Calm"), Page(hooks, "/hooks/a", "Thanks")
    watch = Watch(csi, page.url, when=["appears GALE"], notify=[hook.url, "mailto:mate@ship.test"])
    hook.next_replies = [(500, HTML, b"")]
    page.body = "<p>A gale"
    wait_until(lambda: len(hook.asked) == 2)
    page.be_checked()
    told = json.loads(hook.asked[-1].body)
    assert (told["url"], told["removed"], told["added"], len(hook.asked)) == (
        page.url,
        ["Calm"],
        ["A gale"],
        2,
    )
    [message] = mailbox.messages
    assert "“GALE” has appeared." in message["Subject"] and "+ A gale" in message.get_content()
    assert (watch.show()["changes"], watch.check()["changes"]) == (0, 1)


def test_a_reminder_repeats_until_it_is_acknowledged(csi, plain_origin):
    page = Page(plain_origin, "/", "<p>Calm")
    remind = {"do": "repeat", "every": "0.1s", "times": 1000, "while": ["not acknowledged"]}
    actions = [{**remind, "actions": [{"do": "notify"}]}, {"do": "notify", "text": "Thank you."}]
    watch = Watch(csi, page.url, actions=actions)
    page.body = "<p>Gale"
    watch.until(lambda shown: shown["changes"] >= 3)
    csi.call("watch.acknowledge", id=watch.id)
    count = watch.until(lambda shown: "Thank you." in shown["history"][0]["notices"])["changes"]
    page.be_checked()
    assert watch.check()["changes"] == count
    page.body = "<p>Storm"
    watch.until(lambda shown: shown["changes"] > count)
    csi.call("watch.update", id=watch.id, terms={"actions": None})
    count = watch.check()["changes"]
    page.be_checked()
    assert watch.check()["changes"] == count
