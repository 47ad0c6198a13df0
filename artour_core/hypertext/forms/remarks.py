"""What a site says of a submission in its reply, and the words by which a refusal is known.

`page_remarks`, `script_remarks` and `data_remarks` each read one kind of reply.
"""

import re
from dataclasses import dataclass, replace

MAX_QUOTED_CHARS = 300
_QUOTING = " It said: “"

# These two are for the names of classes, keys and functions, which are English whatever a site's language.
BAD_NAME = re.compile(r"(^|_)(errors?|errorlist|errornote|errorbox|danger|fail(ed|ure)?)(_|$)")
GOOD_NAME = re.compile(r"(^|_)(success|confirmation|updated)(_|$)")

_COMPLAINT = re.compile(
    r"(?i)(?<!\bno )(?<!\b0 )(?<!without )\b(errors?|invalid|failed|denied|forbidden|expired|rejected|refused"
    r"|unsuccessful|(could not|couldn't|cannot|unable to)|not (been )?(saved|sent|allowed|authori[sz]ed)"
    r"|(?<!ohne )(?<!keine )fehler|fehlgeschlagen|ungültig\w*|abgelaufen|verweigert|nicht (gespeichert|gesendet)"
    r"|(?<!sans )(?<!aucune )erreur|échec|échoué|invalide|expirée?|refusée?|impossible de"
    r"|n['’]a pas (pu|été)|no se (pudo|ha podido|puede)|inválid[oa]|no válid[oa]|denegad[oa]|caducad[oa]|expirad[oa]"
    r"|erro|falhou|não foi possível|errore|impossibile|non valid[oa]|scadut[oa]|mislukt|ongeldige?|verlopen"
    r"|ошибка|не удалось|истекла)\b|エラー|失敗|できません|失败|错误|錯誤|无法|오류|실패"
)
_THANKS = re.compile(
    r"(?i)thank|(?<!un)success|received|(?<!not )(?<!be )(?<!been )\b(saved|sent|created|added|updated|deleted|ok)\b"
    r"|danke|(?<!nicht )erfolgreich|merci|succès|gracias|éxito|obrigad|sucesso|grazie|bedankt|спасибо|успешно|成功"
)
_LAPSE = re.compile(
    r"(?i)session\b.{0,30}\b(expired|timed out)|not (logged|signed) in|(log|sign) ?in again|unauthenticated"
    r"|not authenticated|(log ?in|authentication) (is )?required|credentials (were|are) (not provided|missing)"
    r"|(must|need to) be (logged|signed) in|(sitzung|sess?i[oó]ne?|sessão|sessie|сессия)\b.{0,30}"
    r"(abgelaufen|expir[éao]|caducad|scadut|verlopen|истекла)|nicht angemeldet|erneut an(zu)?melden|reconnecter"
    r"|セッション.{0,12}(切れ|タイムアウト)|ログインして|未登录|重新登录|(登录|会话).{0,4}(过期|失效|超时)"
)


@dataclass(frozen=True)
class Remarks:
    """The site's own words. An error that comes with no words is an empty string."""

    errors: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    confirms: bool = False
    """Whether any of them is marked as a success."""
    is_signed_out: bool = False
    """A code, as opposed to words, says that the user must sign in."""
    is_unclear: bool = False
    """The whole answer is "false", which may be a refusal or the new state of a switch."""

    def besides(self, earlier: "Remarks") -> "Remarks":
        """Leaves out what the form's page said before the form was sent."""
        errors = tuple(each for each in self.errors if each not in earlier.errors)
        others = tuple(each for each in self.others if each not in earlier.others)
        return replace(self, errors=errors, others=others, confirms=self.confirms and bool(others))

    def as_errors(self) -> "Remarks":
        """For a reply whose status says that it is an error, so that its words need not."""
        return replace(self, errors=self.errors + self.others, others=(), confirms=False)

    @property
    def asks_to_sign_in(self) -> bool:
        return not self.confirms and (self.is_signed_out or any(map(_LAPSE.search, self.errors)))

    @property
    def complaints(self) -> tuple[str, ...]:
        """Those with no mark of an error that read like one. On another page they may be about anything."""
        return () if self.confirms else tuple(filter(is_short_complaint, self.others))

    @property
    def quoted(self) -> str:
        """A sentence for an entry's note, with a space before it, or nothing."""
        words = " ".join(" ".join(dict.fromkeys(self.errors + self.others)).split())
        cut = words if len(words) <= MAX_QUOTED_CHARS else words[:MAX_QUOTED_CHARS] + "…"
        return f"{_QUOTING}{cut}”" if words else ""


def without_quote(note: str) -> tuple[str, str]:
    """Takes a note apart again: what artour found, and the site's words."""
    finding, _, quote = note.partition(_QUOTING)
    words, _, rest = quote.rpartition("”")
    return finding + rest, words


def is_thanks(text: str) -> bool:
    return bool(_THANKS.search(text))


def is_short_complaint(text: str) -> bool:
    """A longer text may only be showing what the user wrote, as may one that thanks them."""
    return len(text) < 120 and bool(_COMPLAINT.search(text)) and not is_thanks(text)
