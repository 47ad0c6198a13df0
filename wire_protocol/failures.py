"""The kinds of reason why a fetch can fail, and what each says about trying again."""

import os
import sys
from enum import StrEnum, auto

_MEANINGS = {
    401: "it wants you to sign in",
    403: "it does not allow this",
    404: "it has no such page",
    410: "the page has been taken down",
    429: "it has had too many requests",
}


class FailureKind(StrEnum):
    """The Proxy-Status error types (RFC 9209 section 2.3) that artour reports."""

    CONNECTION_LIMIT_REACHED = auto()
    CONNECTION_REFUSED = auto()
    CONNECTION_TERMINATED = auto()
    CONNECTION_TIMEOUT = auto()
    DESTINATION_IP_PROHIBITED = auto()
    DESTINATION_UNAVAILABLE = auto()
    DNS_ERROR = auto()
    HTTP_PROTOCOL_ERROR = auto()
    HTTP_REQUEST_DENIED = auto()
    HTTP_REQUEST_ERROR = auto()
    HTTP_RESPONSE_BODY_SIZE = auto()
    HTTP_RESPONSE_CONTENT_CODING = auto()
    HTTP_RESPONSE_INCOMPLETE = auto()
    HTTP_RESPONSE_TIMEOUT = auto()
    PROXY_INTERNAL_ERROR = auto()
    PROXY_LOOP_DETECTED = auto()
    TLS_ALERT_RECEIVED = auto()
    """The origin turns away a client that has no certificate."""
    TLS_CERTIFICATE_ERROR = auto()
    TLS_PROTOCOL_ERROR = auto()

    @classmethod
    def _missing_(cls, value: object) -> "FailureKind":
        """A kind that only another release knows is taken for the one from which nothing is concluded."""
        return cls.HTTP_PROTOCOL_ERROR

    @property
    def is_unreachable(self) -> bool:
        """The host could not be resolved, connected to or verified, which is also how a lost network looks."""
        return self.may_be_outage or self.rejects_https or self is FailureKind.DESTINATION_UNAVAILABLE

    @property
    def may_be_outage(self) -> bool:
        """Nothing shows that the host itself answered. A captive portal answers with the wrong certificate."""
        return self in (
            FailureKind.DNS_ERROR,
            FailureKind.CONNECTION_TIMEOUT,
            FailureKind.TLS_CERTIFICATE_ERROR,
        )

    @property
    def rejects_https(self) -> bool:
        """Something answered an attempt at https, and would not or could not speak TLS."""
        return self in (
            FailureKind.CONNECTION_REFUSED,
            FailureKind.TLS_CERTIFICATE_ERROR,
            FailureKind.TLS_PROTOCOL_ERROR,
        )

    @property
    def is_about_the_client(self) -> bool:
        """The host answered, and a browser that spoke to it itself might fare better."""
        return self in (
            FailureKind.TLS_ALERT_RECEIVED,
            FailureKind.TLS_CERTIFICATE_ERROR,
            FailureKind.TLS_PROTOCOL_ERROR,
            FailureKind.HTTP_PROTOCOL_ERROR,
        )

    @property
    def is_denial(self) -> bool:
        """artour itself chose not to fetch, so the failure says nothing about the site."""
        return self in (FailureKind.HTTP_REQUEST_DENIED, FailureKind.DESTINATION_IP_PROHIBITED)

    @property
    def is_lasting(self) -> bool:
        """A second attempt, made at once, would fail in the same way."""
        return self.is_denial or (self.is_unreachable and self is not FailureKind.CONNECTION_TIMEOUT)

    @property
    def is_own_fault(self) -> bool:
        """The fault is in artour's own storage, most often a full disk, so the request is good to try later."""
        return self is FailureKind.PROXY_INTERNAL_ERROR


def cause_of(error: OSError) -> str:
    """The system's words for why a connection failed, without the address that asyncio adds."""
    if not error.errno or error.errno < 0:
        return (error.strerror or str(error)).lower()
    # Winsock's numbers start here, and the C library has no words for them.
    if sys.platform == "win32" and error.errno >= 10_000:
        import ctypes

        return ctypes.FormatError(error.errno).rstrip(". ").lower()
    return os.strerror(error.errno).lower()


def status_sentence(status: int) -> str:
    """Tells a person that a site gave this status in the place of a page."""
    meaning = "it has a fault, or is busy" if status >= 500 else _MEANINGS.get(status)
    return f"The site answered with status {status}{f': {meaning}' if meaning else ''}."
