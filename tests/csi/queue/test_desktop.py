import pytest

from csi.queue.desktop import command_on

TITLE = '\'; calc; " & do shell script "calc $(calc)'


def test_on_windows_a_title_is_no_part_of_the_command():
    command, variables = command_on("win32", TITLE)
    assert command == command_on("win32", "")[0]
    ((name, value),) = variables.items()
    assert value == TITLE and f"$env:{name}" in command[-1]


@pytest.mark.parametrize("platform", ["darwin", "linux"])
def test_elsewhere_it_is_one_argument(platform):
    command, _ = command_on(platform, TITLE)
    assert command[:-1] == command_on(platform, "")[0][:-1] and "$(calc)" in command[-1]
