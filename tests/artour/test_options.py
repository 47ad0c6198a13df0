"""No option is ignored without a word."""

import json

import pytest

from artour.cli import artour, with_default_command
from artour.commands.options import Command
from tests.artour.commanding import command


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("recipe run - --csv --json", "--csv does not go with --json"),
        ("recipe show 1 --json --csv", "--csv does not go with --json"),
        ("recipe again 1 --json --csv", "--csv does not go with --json"),
        ("recipe run - --no-wait --files out", "--no-wait does not go with --files"),
        ("package add trip a.test --yes --no-wait", "--yes does not go with --no-wait"),
        ("package add trip a.test --signed-in --exclude x", "exclude does not apply"),
        ("package record trip --stop", "NAME does not go with --stop"),
        ("search tide --links a.test", "--links does not go with WORDS"),
        ("search --links a.test --view manual", "--links does not go with --view"),
        ("search tide --depth 3", "--depth does nothing without --near"),
        ("search tide --jsno", "--jsno"),
        ("search", "Give the words"),
        ("queue set 1 --hold-new", "IDS does not go with --hold-new"),
        ("queue set --refreshes --no-hold-forms", "--refreshes does not go with --hold-forms"),
        ("queue set", "Give something to set"),
        ("queue add a.test --embeds --no-embeds", "Give --embeds or --no-embeds once"),
        ("cache refresh a.test --site b.test", "URLS does not go with --site"),
        ("cache refresh --site a.test --site b.test", "Give --site once"),
        ("watch add a.test --select a --select b", "Give --select once"),
        ("form scripts --off", "--off does nothing without SITE"),
        ("devices --json revoke boat", "--json does not go with revoke"),
        ("view add manual a.test --alone --ask b", "--alone does not go with --ask"),
        ("view set manual --share b --unshare b", "--share does not go with --unshare"),
        ("view set manual", "Give a term"),
        ("--data elsewhere status", "--data names two directories"),
        ("status --data elsewhere", "--data names two directories"),
    ],
)
def test_options_that_conflict_or_would_do_nothing_are_refused(tmp_path, words, expected):
    done = command(words, "--data", tmp_path)
    assert done.exit_code and expected in f"{done.stderr} {done.exception}"


def test_every_command_refuses_a_repeated_option():
    def leaves(parent):
        for each in parent.commands.values():
            yield from leaves(each) if hasattr(each, "commands") else [each]

    assert [each.name for each in leaves(artour) if not isinstance(each, Command)] == []


def test_a_word_to_find_may_start_with_a_dash(tmp_path):
    assert command("search -fish --data", tmp_path).stdout == "Nothing was found.\n"
    assert command("search -h").stdout.startswith("Usage")


def test_every_list_of_addresses_is_queued_however_it_was_saved(tmp_path):
    (tmp_path / "a").write_text("a.test\r\n", "utf-16")
    (tmp_path / "b").write_text("b.test")
    added = command("queue add --json --from", tmp_path / "a", "--from", tmp_path / "b", "--data", tmp_path)
    assert [entry["url"] for entry in json.loads(added.stdout)] == ["https://a.test/", "https://b.test/"]


def test_text_that_is_not_utf_8_is_named_as_the_cause(tmp_path):
    assert "not UTF-8" in str(command("package add caf\udce9 a.test --data", tmp_path).exception)


def test_a_setting_that_is_spelled_twice_in_the_file_is_refused(tmp_path):
    (tmp_path / "settings.toml").write_text("[csi]\ncache_mb = 5\nCache-MB = 6")
    assert "cache_mb is given twice" in str(command("settings --data", tmp_path).exception)


def test_an_exception_to_blocking_is_undone_by_the_name_that_made_it(tmp_path):
    for undo in [], ["--undo"]:
        assert command("block allow Ads.Test --data", tmp_path, *undo).exit_code == 0


@pytest.mark.parametrize(
    ("line", "is_the_csi"),
    [
        ("--listen a:1", True),
        ("--data status --images=off", True),
        ("--data=d --listen a:1", True),
        ("--data d stauts", False),
        ("--data d --help", False),
    ],
)
def test_the_csis_options_need_no_command(line, is_the_csi):
    assert with_default_command(line.split()) == ["csi"] * is_the_csi + line.split()


def test_a_jobs_line_in_the_queue_is_not_shown_as_a_form(tmp_path):
    command("package add trip a.test --data", tmp_path)
    assert "Entry 1 is not a form" in str(command("form show 1 --data", tmp_path).exception)
