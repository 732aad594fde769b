import pytest

from loopledger import measure


@pytest.fixture
def queued(ledger, tmp_path):
    """Measures with the evaluator printing the given values, all of which must be used."""

    def queued(*values, **options):
        (tmp_path / "queue").write_text("".join(f"{value}\n" for value in values))
        result = measure(ledger, "e", **options)
        assert not (tmp_path / "queue").read_text()
        return result["outcome"], result["value"]

    return queued
