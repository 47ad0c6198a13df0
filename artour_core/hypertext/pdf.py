"""The text of a PDF file.

PDFium is native code and the file is a stranger's, so it runs in a process of its own: a file that crashes or
stalls it costs that file and nothing more.
"""

import json
import subprocess
import sys

_TIMEOUT_S = 30


def read_pdf(body: bytes, max_chars: int) -> tuple[str, str] | None:
    """Its title and text. None if it is damaged or locked."""
    command = [sys.executable, "-P", __file__, str(max_chars)]
    try:
        done = subprocess.run(command, input=body, capture_output=True, timeout=_TIMEOUT_S, check=True)
    except subprocess.SubprocessError:
        return None
    title, text = json.loads(done.stdout)
    return title, text


def _main(max_chars: int) -> None:
    import pypdfium2

    document, text = pypdfium2.PdfDocument(sys.stdin.buffer.read()), ""
    for page in document:
        text += page.get_textpage().get_text_bounded() + "\n"
        if len(text) >= max_chars:
            break
    # PDFium leaves this character where a word was hyphenated at the end of a line.
    json.dump([document.get_metadata_value("Title"), text.replace("\x02", "")], sys.stdout)


if __name__ == "__main__":
    _main(int(sys.argv[1]))
