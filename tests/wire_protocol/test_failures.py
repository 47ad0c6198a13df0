import msgspec

from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError
from wire_protocol.messages import Failure


def across_the_link(failure):
    return msgspec.msgpack.decode(msgspec.msgpack.encode(failure), type=Failure)


def test_a_host_that_answers_only_http_is_named_in_a_parameter():
    error = FetchError(FailureKind.CONNECTION_REFUSED, "No.", sent=False, answers_http=True)
    assert msgspec.to_builtins(Failure.of(error)) in (
        [3, "connection_refused; plain-http", "No.", False],
        (3, "connection_refused; plain-http", "No.", False),
    )
    arrived = across_the_link(Failure.of(error)).as_error()
    assert (arrived.kind, arrived.answers_http) == (FailureKind.CONNECTION_REFUSED, True)


def test_nothing_is_concluded_from_a_kind_that_another_release_added():
    error = across_the_link(Failure("dns_timeout; rcode=2", "Too slow.", sent=False)).as_error()
    assert (str(error), error.sent, error.answers_http) == ("Too slow.", False, False)
    assert not (error.kind.is_unreachable or error.kind.is_lasting or error.kind.is_own_fault)
