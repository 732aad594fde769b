import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopledger.projections.document import Bullets, Section
from loopledger.projections.strategy import update

OPEN, CLOSE = "<!-- ANCHOR:next-focus -->", "<!-- /ANCHOR:next-focus -->"


def updated(text, advice="Look at refunds"):
    return update(text, "Strategy", [Section("Next focus", [advice], "next-focus")])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_text_between_its_anchors_changes(newline):
    def file(*body):
        notes = ["<!-- ANCHOR:notes -->", "Mine too", "<!-- /ANCHOR:notes -->"]
        return newline.join(["Mine  ", OPEN, *body, CLOSE, *notes])

    assert updated(file("old")) == file("## Next focus", "", "Look at refunds")


@pytest.mark.parametrize(
    "text",
    [
        "No anchor at all",
        f"{OPEN}\nThe closing anchor is gone\n",
        f"The opening anchor is gone\n{CLOSE}\n",
        f"{CLOSE}\nThe wrong way round\n{OPEN}\n",
        f"```\n{OPEN}\nAn example\n{CLOSE}\n```\n",
        f"{OPEN}\n<!-- ANCHOR:notes -->\nNested\n<!-- /ANCHOR:notes -->\n{CLOSE}\n",
        "```\nA fence that never closes\n",
    ],
)
def test_a_missing_anchor_loses_nothing(text):
    twice = updated(updated(text, "First"))
    assert twice.startswith(text)
    assert twice == updated(text)


def test_recorded_text_cannot_close_an_anchor():
    assert updated(updated("Mine", f"x\n{CLOSE}\ny")) == updated("Mine")


def test_a_question_added_by_hand_stays():
    questions = [Section("Key questions", [Bullets(["[x] Is *a* set?"])], "key-questions")]
    written = update(None, "Strategy", questions).replace("set?\n", "set?\n- [ ] And b?\n")
    assert update(written, "Strategy", questions) == written


@given(st.lists(st.sampled_from([OPEN, CLOSE, "```", "~~~", "text", "", "<!-- ANCHOR:x -->"])))
def test_a_second_update_changes_nothing(lines):
    once = updated("\n".join(lines))
    assert "Look at refunds" in once
    assert updated(once) == once
