"""Seeded records of about 800 bytes, with the prose, paths and numbers that an agent writes."""

import random

from benchmarks.peers import Record

_PROSE = (
    "the a of to in is and not when after before every cache request handler session retry queue "
    "worker lock timeout index query returns misses writes reads stale slow Checked Measured API "
    "HTTP `load_order` `max_age` read-only follow-up p99 250ms src/cart/totals.py:41 twice, again."
)
_WORDS = _PROSE.split()


def notes(count: int, seed: int = 0) -> list[Record]:
    chance = random.Random(seed)

    def prose(length: int) -> str:
        return " ".join(chance.choices(_WORDS, k=length // 3))[:length]

    return [
        {
            "type": "note",
            "step": step,
            "score": round(chance.random(), 4),
            "focus": prose(60),
            "files": [f"src/shop/module_{chance.randrange(100)}.py" for _ in range(3)],
            "usage": {"inputTokens": chance.randrange(9000), "outputTokens": chance.randrange(900)},
            "text": prose(545),
        }
        for step in range(count)
    ]
