import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from wire_protocol.coding import varints


@given(st.lists(st.integers(0, 2**63 - 1), min_size=1, max_size=3), st.binary(max_size=3))
@example([2**63 - 1, 0, 2**63 - 1], b"\xff")
def test_numbers_are_read_once_all_of_them_have_arrived(values, around):
    data, start = around + varints.pack(*values), len(around)
    assert varints.unpack(data + around, start, len(values)) == (values, len(data))
    assert not any(varints.unpack(data[:end], start, len(values)) for end in range(len(data)))


@pytest.mark.parametrize("before", [(), (1,)])
def test_a_number_is_refused_as_soon_as_it_is_too_long(before):
    with pytest.raises(ValueError, match="longer than 9 bytes"):
        varints.unpack(varints.pack(*before, 2**63)[:-1], 0, 3)
