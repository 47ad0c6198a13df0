"""Shows a notification on the desktop, through the program that each system has for it."""

import asyncio
import html
import os
import shutil
import subprocess
import sys

_APPLE_SCRIPT = 'on run argv\ndisplay notification (item 1 of argv) with title "artour"\nend run'
# Windows shows a toast only for a program that it knows, so this one goes under PowerShell's name.
_POWERSHELL_ID = r"{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe"
_TOAST_SCRIPT = (
    "$toasts = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, "
    "ContentType = WindowsRuntime]; "
    "$content = $toasts::GetTemplateContent('ToastText02'); "
    "$lines = $content.GetElementsByTagName('text'); "
    "$lines.Item(0).InnerText = 'artour'; "
    "$lines.Item(1).InnerText = $env:ARTOUR_NOTICE; "
    f"$toasts::CreateToastNotifier('{_POWERSHELL_ID}')"
    ".Show([Windows.UI.Notifications.ToastNotification]::new($content))"
)


async def notify(text: str) -> None:
    """Does nothing where the program is missing."""
    command, variables = command_on(sys.platform, "".join(filter(str.isprintable, text)))
    if shutil.which(command[0]):
        nowhere = subprocess.DEVNULL
        await asyncio.create_subprocess_exec(
            *command, env=os.environ | variables, stdin=nowhere, stdout=nowhere, stderr=nowhere
        )


def command_on(platform: str, text: str) -> tuple[list[str], dict[str, str]]:
    """The command and its environment variables. The text may be a site's title, so it is never part of a script."""
    if platform == "win32":
        return ["powershell", "-NoProfile", "-NonInteractive", "-Command", _TOAST_SCRIPT], {
            "ARTOUR_NOTICE": text
        }
    if platform == "darwin":
        return ["osascript", "-e", _APPLE_SCRIPT, text], {}
    # notify-send reads markup and backslash escapes.
    return ["notify-send", "--", "artour", html.escape(text, quote=False).replace("\\", "\\\\")], {}
