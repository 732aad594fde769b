import pytest

from loopledger.reducers.times import parse_time


@pytest.mark.parametrize(
    ("written", "utc", "form"),
    [
        ("2025-03-04T05:06:07Z", "2025-03-04 05:06:07", "zoned"),
        ("2025-03-04t07:06:07+02:00", "2025-03-04 05:06:07", "zoned"),
        (" 2025/03/04 05:06 UTC", "2025-03-04 05:06:00", "zoned"),
        ("2025-03-04 05:06:07", "2025-03-04 05:06:07", "local"),
        ("20250304", "2025-03-04 00:00:00", "date"),
        (1741064767, "2025-03-04 05:06:07", "zoned"),
        ("1741064767.5", "2025-03-04 05:06:07.500000", "zoned"),
        (1741064767000, "2025-03-04 05:06:07", "zoned"),
    ],
)
def test_a_time_is_read_in_utc(written, utc, form):
    time = parse_time(written)
    assert (str(time.utc), time.form) == (f"{utc}+00:00", form)


@pytest.mark.parametrize(
    "written", [None, True, [], "", "soon", 312.5, 20250304, 1e300, "0001-01-01T00:00+05:00"]
)
def test_anything_else_is_no_time(written):
    assert parse_time(written) is None
