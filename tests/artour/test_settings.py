import pytest

from artour.settings import load_settings
from csi.errors import UserError
from csi.settings import CsiSettings


@pytest.mark.parametrize(
    ("line", "cause"), [("port =\xa08080", "special space"), ("mode = “sync”", "straight quotation marks")]
)
def test_a_pasted_character_is_named_with_its_line(tmp_path, line, cause):
    (file := tmp_path / "settings.toml").write_text(f"[csi]\n{line}\n", "utf-8")
    with pytest.raises(UserError, match=rf"line 2.*{cause}"):
        load_settings(file, CsiSettings)
