"""Recorded text cannot command a terminal."""

from loopledger.projections.text import printable


def test_no_control_passes_for_printable():
    for code in (*range(9), *range(11, 32), *range(0x7F, 0xA0), 0x202E, 0x2066, 0xD800):
        assert printable(f"a\n{chr(code)}") == f"a\n{ascii(chr(code))[1:-1]}"
    assert printable("a\tb\u00a0c\n") == "a\tb\u00a0c\n"
