"""The media type that goes with a file's name."""

import mimetypes
from functools import cache

_built_in = cache(mimetypes.MimeTypes)


def media_type_for_name(file_name: str) -> str:
    """Asks Python's own table before the machine's. Returns "" if neither knows the name.

    On Windows any installer may rewrite the machine's table, so that `.js` is plain text and `.csv` a spreadsheet.
    """
    return _built_in().guess_type(file_name)[0] or mimetypes.guess_type(file_name)[0] or ""
