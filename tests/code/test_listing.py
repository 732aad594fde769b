"""A listing searches git's bytes in place, and must answer as a list of rows would."""

from blake3 import blake3
from hypothesis import given, settings
from hypothesis import strategies as st

from loopledger.git.listing import LINK, SUBMODULE, Listing
from loopledger.git.repository import shown
from loopledger.reducers.code.model import is_within

PARTS = st.sampled_from([b"a", b"a.b", b"a0", b"b\tc", "é".encode(), b"\xff", b"\\"])
PATHS = st.lists(PARTS, min_size=1, max_size=3).map(b"/".join)
ABOUT = st.tuples(st.sampled_from("HHhsS"), st.sampled_from(["100644", "100755", LINK, SUBMODULE]))


@settings(derandomize=True, max_examples=300)
@given(st.dictionaries(PATHS, ABOUT), st.just(b"") | PATHS, st.lists(PATHS, max_size=3))
def test_a_listing_agrees_with_its_rows(files, folder, excluded):
    paths = sorted(p for p in files if not any(other.startswith(p + b"/") for other in files))
    rows = [(*files[path], f"{n:040x}", path) for n, path in enumerate(paths)]
    listing = Listing(b"".join(f"{t} {m} {id} 0\t".encode() + p + b"\0" for t, m, id, p in rows))
    assert listing.marked == [(tag.encode(), path) for tag, _, _, path in rows if tag != "H"]

    named = sorted((shown(path), mode, id) for _, mode, id, path in rows)
    ids = {path: id for path, mode, id in named if mode != SUBMODULE}
    folder, excluded = shown(folder), [shown(name) for name in excluded]
    assert (list(listing.items()), len(listing)) == (list(ids.items()), len(ids))
    assert listing.get(folder) == ids.get(folder)
    assert sorted(listing.with_mode(LINK)) == [path for path, mode, _ in named if mode == LINK]
    kept = [
        f"H {mode} {id} 0\t{path}"
        for path, mode, id in named
        if is_within(path, folder) and not any(is_within(path, name) for name in excluded)
    ]
    # Ledgers hold these digests, so their form may not change.
    assert listing.digest(folder, excluded) == blake3("\0".join(kept).encode()).hexdigest()
