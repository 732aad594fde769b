"""Plain reports, in the styles that people and tools write them."""

# One case a line reads best.
# ruff: noqa: E501

import pytest

import loopledger
from loopledger.reducers.history import History
from loopledger.reducers.lifecycle import Life
from loopledger.reducers.review.report import view
from loopledger.reducers.sources import Packet, SourceFile
from tests.reading.support import counts, read, row
from tests.support import write_tree

A, B, C = (
    "Refund skips the owner check",
    "Stock goes below zero at checkout",
    "Help text has a typo",
)
WHY = "Anyone can take the money, see `refund.py:88`."


def report(text):
    packet = Packet("r", "r.md", {"r.md": SourceFile.unrecorded("r.md", text.encode())})
    return view(History("r", Life(), [], [], [packet], None))


COUNTED = [
    ((2, 0, 0), f"## Critical\n**`a.py:3`: {A}**\n\n{WHY}\n\n**`b.py:9`: Token is logged**\n\nMask it."),
    ((0, 1, 0), f"## Design\n**What works**\n- Small modules\n\n**What could be better**\n- **A-1 (High):** {A}"),
    ((0, 1, 0), f"### HIGH-3 — {A}\n{WHY}\n## Before release\n- [ ] HIGH-3: compare it with the session"),
    ((1, 0, 1), f"| ID | Pri | Finding |\n|-|-|-|\n| N-1 | P0 | {A} |\n| N-2 | P2 | {C} |"),
    ((0, 1, 0), f"## Issues found and fixed\n### {B} (High)\n### {A} (High)\nStatus: not fixed"),
    ((0, 0, 2), f"### 4.1 {C} ⚪ Nit\n\n## Comments\nsuggestion (non-blocking): add a doc comment here"),
    ((0, 1, 0), "## Findings\n### [P1] No CSRF token\nAt a.py:3.\n## Resolved\n- CSRF token logged"),
    ((1, 0, 0), f"## Findings\n### [P0] {A}\nStatus: Fixed\n\n---\n\nStatus: Reverted"),
    ((0, 3, 0), f"## Design issues\n| Issue | Severity |\n|-|-|\n| No error boundaries in pages | High |\n| {B} | High |\n## Code issues\n| Issue | Severity |\n|-|-|\n| Reorder no bounds check | High |"),
    ((1, 0, 0), f"## Critical\n### 1. {A}\n**Impact:** Medium"),
    ((0, 1, 0), f"## High priority\n- **{A}**\n  - Impact: Low\n  - Effort: Low"),
    ((0, 1, 0), f"## Findings\n### P1-2: {A}\n**Risk:** Low"),
    ((0, 1, 0), f"## Minor\n### 1. {A}\n**Impact:** High"),
    ((1, 0, 0), f"## Findings\n### [P0] {A}\n{WHY}\n\n---\n\n**Date:** today\n**Status:** Done"),
    ((1, 0, 0), f"## Findings\n### [P0] {A}\nStatus: Fixed\n\n---\n\nStatus: Open"),
    ((0, 1, 0), f"**High:** {A}\n\n---\n\n**Critical:** {B}\n**Status:** Fixed"),
    ((0, 1, 0), f"## Findings\n1. **Medium → High** — {A}"),
    ((0, 1, 1), f"| ID | Title | Status |\n|-|-|-|\n| H-01 | {A} | Fixed |\n| H-02 | {B} | Acknowledged |\n| M-01 | {C} | Open |\n\n### [H-01] {A}\nStatus: Fixed"),
    ((1, 1, 0), f"| # | Finding | Class | Round 1 |\n|-|-|-|-|\n| 1 | {A} | Blocker | open |\n| 2 | {B} | Major | open |"),
    ((0, 2, 0), f"## High\n\n**H1.** {A}.\n\n**H2.** {B}."),
    ((0, 1, 0), "**HIGH: SQL injection**\n\nThe query is put together by hand."),
    ((1, 1, 1), f"## Findings\n### [C-01] {A}\n**Impact:** High\n### [H-01] {B}\nText.\n### [L-01] {C}\nText."),
    ((0, 1, 1), f"## New issues\n### N1 · Major · {A}\nText.\n### N2 · Minor · {C}\nText."),
    ((1, 1, 1), f"## Critical Issues (1)\n### 1. SQL Injection\n{WHY}\n- one\n- two\n## High\n### 2. {B}\nText.\n## Low\n- {C}"),
    ((1, 1, 1), f"### Strengths\n- Clean code in `a.py:3`\n### Issues\n#### Critical (Must Fix)\n1. **{A}**\n   - File: a.py:3\n#### Important (Should Fix)\n1. **{B}**\n#### Minor (Nice to Have)\n1. {C}\n### Assessment\n**Ready to merge?** No"),
    ((1, 1, 0), f"## Summary\n| # | Severity | Issue |\n|-|-|-|\n| 1 | Critical | Owner check |\n| 2 | High | Negative stock |\n## Details\n### 1. {A}\n**Severity:** Critical\n### 2. {B}\n**Severity:** High"),
    ((1, 1, 0), f"## Findings\n| ID | Risk | Title |\n|-|-|-|\n| S-1 | Critical | Owner check |\n| S-2 | High | Negative stock |\n### S-1: {A}\n{WHY}\n### S-2: {B}\nText."),
    ((0, 2, 1), f"## `refund.py`\n- **High**: {A}\n- **Nit**: {C}\n## `stock.py`\n- **High**: {B}"),
    ((0, 1, 1), f"<details>\n<summary>🟠 Major comments (1)</summary>\n\n**{A}**\n\n{WHY}\n\n</details>\n<details>\n<summary>🧹 Nitpick comments (1)</summary>\n\n**{C}**\n\nIt reads badly.\n</details>"),
    ((0, 1, 0), f"`refund.py:88`\n\n_⚠️ Potential issue_ | _🟠 Major_\n\n**{A}**\n\n{WHY}"),
    ((0, 1, 0), f"![high](https://example.com/high-priority.svg)\n\n{A}. {WHY}"),
    ((0, 1, 0), f"**<sub><sub>![P1 Badge](https://example.com/p1)</sub></sub>  {A}**\n\n{WHY}"),
    ((1, 0, 1), f"**issue (blocking):** {A}\n\n**nitpick:** {C}"),
    ((1, 1, 0), f"**Critical**\n\n**1. {A}**\n\n{WHY}\n\n**High**\n\n**2. {B}**\n\nSee `stock.py:4`."),
    ((1, 1, 0), f"## 🔴 Critical\n## 1. {A}\nText.\n## 🟠 High\n## 2. {B}\nText.\n## Notes\n- Read it twice, with care"),
    ((0, 1, 1), f"## 1. {A} 🔴 High Priority\n### Issue\n{WHY}\n### Recommendation\nCheck.\n## 2. {C} 🟢 Low Priority\n### Issue\nText."),
    ((0, 1, 1), f"### [H-01] {A}\n**Severity**: High\n### [L-01] {C}\n**Severity**: Low\n## Recommendations\n### High priority\n1. Add the check\n2. Add tests for it"),
    ((0, 1, 0), f"## High\n\n**{A}** (`a.py:3`)\n\n{WHY}\n\n**Fix:** Check it."),
    ((0, 1, 0), "### [MAJOR] Missing check\n- The first caller is wrong\n- So is the second one"),
    ((1, 0, 0), f"### {A}\n- CVSS: 9.8\n- File: refund.py:88"),
    ((0, 1, 0), f"> ### __HIGH__ — {A}\n> {WHY}"),
    ((0, 1, 0), f"<h2>High</h2>\n<ul>\n<li>{A}</li>\n</ul>"),
    ((0, 1, 1), f"---\nfindings:\n  critical: 0\n  warning: 1\n  info: 1\n---\n## Warnings\n### W-1: {A}\nText.\n## Info\n### I-1: {C}\nText."),
    ((0, 1, 0), f"## Previous findings\n| ID | Title | Status |\n|-|-|-|\n| H1 | {B} | Fixed |\n## New findings\n### H1: {A} (High)\nText."),
    ((0, 1, 0), f"## Previous findings\n| ID | Severity | Title | Status |\n|-|-|-|-|\n| 1 | High | {B} | ✅ Fixed |\n| 2 | High | {A} | ❌ Not fixed |"),
    ((0, 1, 0), f"## High\n### 1. {A}\nText.\n## Next steps\n- [ ] All high issues fixed\n\nMerge once all issues are fixed."),
    ((1, 0, 1), "## 严重问题\n### 1. 退款没有校验订单所有者\n- 位置：`refund.py:88`\n## 建议修复\n- 帮助文本里有一个错别字"),
    ((0, 1, 0), "### 1. 返金で所有者を確認していない\n- **重要度**：高\n- **場所**：`refund.py:88`"),
    ((0, 1, 0), "## 발견 사항\n- 【높음】 환불 시 소유자를 확인하지 않습니다"),
    ((1, 0, 1), "## Problemas críticos\n1. El reembolso no comprueba al dueño\n## Sugerencias\n- Hay una errata en la ayuda"),
    ((0, 1, 0), "### Erstattung prüft den Besitzer nicht\n**Schweregrad:** Hoch"),
    ((1, 0, 0), "## Problèmes critiques\n- Le remboursement ne vérifie pas le propriétaire"),
    ((1, 0, 0), "## Критические проблемы\n- Возврат не проверяет владельца заказа"),
    ((1, 1, 1), f"- **SEV1** {A}\n- **SEV2** {B}\n- **SEV3** {C}"),
    ((1, 0, 0), f"## Critical\n### 1. {A}\n**Status**: Verified"),
    ((0, 1, 0), f"- Line 18 (High): {A}"),
    ((1, 0, 0), f"## Criti\u00adcal\n- {A}"),
    ((0, 1, 0), f"## High\n### H1: {A} ✅\nConfirmed by reading `refund.py:88`."),
    ((0, 1, 1), f"**1. {A} (high).** {WHY}\n\n**2. {C} (low).** It reads badly."),
    ((1, 1, 0), f"## Priority 1 — Critical\n### 1.1 {A}\nText.\n## Priority 2 — High\n### 2.1 {B}\nText."),
    ((0, 1, 0), f"## Priority 1 issues\n- {A}"),
    ((0, 1, 1), f"## Must fix (1)\n1. {A}\n## Consider (1)\n1. {C}"),
    ((0, 1, 0), f"```\nseverity: high\nfile: refund.py\nissue: {A}\ndetail: {WHY}\n```"),
    ((0, 2, 0), f"## Findings\nSeverity: High\nIssue: {A}\n\nIssue: {B}\nSeverity: High"),
    ((0, 1, 0), "| Severidade | Problema |\n|-|-|\n| Alta | O reembolso não verifica o dono |"),
]  # fmt: skip

CLEAN = [
    (0, "LGTM\n\n- 🟠 **High:** 0"),
    (0, f"## High Priority Issues (Fixed)\n### Issue 3: {A}\n{WHY}"),
    (1, f"| Finding | Severity | Effort |\n|-|-|-|\n| {C} | Medium | High |\n## Next\n| Task | Severity | Effort |\n|-|-|-|\n| Reword | Medium | High |"),
    (0, "LGTM\n\n- 🔴 **Critical (blocks merge):** 0"),
    (0, f"### Issue 2: {A} (High)\n**Fix applied:** Falls back to the session's owner."),
    (0, "| 重要度 | 内容 | 状況 |\n|-|-|-|\n| 🔴 Critical | 他人の注文を取り消せる | ✅ 修正済み |"),
    (0, f"Verdict: APPROVE\n\nAll previous findings have been addressed:\n- [High] {A}"),
    (1, f"The earlier issues are now fixed:\n1. {A} (P1)\n\nLow: {C}"),
    (0, f"### [High] {A}\nThe owner is compared now.\n\n✅ Fixed"),
    (0, f"- [High] {A}\n  - Fixed in `4be19a0`"),
    (0, f"### [High] {A}\n**Status:** This is now fixed."),
    (1, f"## Minor\n- {C} (was P1)"),
    (1, f"| Issue | Severity |\n|-|-|\n| {C} | ~~High~~ Low |"),
    (0, f"## Critical\n### 1. {A}\n{WHY}\n\n**Status:** Fixed"),
    (0, f"## Critical\n- {A}\n## Final status\n- All issues have been resolved\n\nLGTM"),
    (1, f"## Minor\n- {C}\n## Investigated and ruled out\n- **[Critical]** {A}"),
    (0, f"## Findings\n### [P0] {A}\n- Re-test: PASS\n\nVerdict: PASS"),
    (0, f"- **issue (blocking, now resolved):** {A}"),
    (0, f"## Fixed\n- [P1] {B}\n\n---\n\nFrom round two.\n\n- [P1] {A}"),
    (0, "No findings.\n## Notes\nThis fixes a bug where the load was high. That's important."),
    (1, f"## Priority: High\nNone.\n## Low\n- {C}"),
    (0, "## Scorecard\n| Area | Rating | Notes |\n|-|-|-|\n| Coverage | High | Every branch is tested |\n\nNo issues found."),
    (1, f"## Rating scale\n- **Critical**: anyone can take the funds\n- **High**: some can take the funds\n## Low\n- {C}"),
    (0, f"### F1: {A}\n\nSeverity: Critical. Status: Closed."),
    (1, f"## Critical\nNone.\n## Warnings (medium)\n- {C}\n## Info\nNone."),
    (0, "LGTM"),
    (0, "- The tool in `loop.py:3` weighs its findings (P0/P1/P2).\n\nNo issues found."),
    (0, "### Code review\n\nNo issues found. Checked for bugs and style."),
    (0, "I did not find any blocking issues in this patch."),
    (0, "## Critical\nNone found.\n## High\n_None._\n## Verdict\n✅ Approved"),
    (0, "| Critical | High | Medium |\n|-|-|-|\n| 0 | 0 | 0 |\n\n**Verdict:** PASS"),
    (0, "## Summary\n| Severity | Count |\n|-|-|\n| 🔴 Critical | 0 |\n| 🟠 High | 0 |"),
    (0, "**Legend:**\n- 🔴 Critical: loses data or money\n- 🟠 High: breaks a main flow\n## Findings\nNone."),
    (0, "This PR fixes a critical bug in the cart. The critical path is well tested.\n\nConfidence: High\n\nReady to merge."),
    (0, "## Checklist\n- [x] No critical vulnerabilities\n- ✅ High test coverage\n\n**Decision:** GO"),
    (0, "## Blockers\nI found nothing that blocks this.\n\nApproved."),
    (0, f"## Critical\n### 1. ~~{A}~~\n{WHY}"),
    (0, f"## High\n### 1. {A} ✅ FIXED\n{WHY}\n### 2. {B}\n**Status:** Resolved in 3fa81c2"),
    (0, f"## Findings\n### H1: {A}\nSeverity: High\n## Resolution\n| ID | Status |\n|-|-|\n| H1 | Fixed |"),
    (0, f"## High issues\n- {A}\n\n## Outcome\nAll high issues have been fixed."),
    (0, f"## Issues fixed\n- **Critical**: {A}\n## Remaining issues\nNone."),
    (0, f"## Findings\n- [x] [High] {A}"),
    (1, f"No critical or high-severity issues were found.\n## Suggestions\n- {C}, which is not critical"),
    (1, f"## Low\n### {C}\nA major version would be the time to mend it.\n\nOverall risk: Low"),
    (1, f"**Must fix:** none\n\n**Nits:**\n- {C}"),
    (1, f"## Issues\n### Critical (must fix)\nNone\n### Warnings (should fix)\n- {C}\n\n**Ready to merge:** Yes"),
    (0, "Nothing to report."),
    (0, "## P0 check\nNothing found.\n\nVerdict: PASS"),
    (0, "- [x] Approve\n- [ ] Request changes\n\nNo findings."),
    (0, f"## High\n### H1: {A} ✅\n{WHY}\n## Outcome\nIt was fixed in review."),
    (0, f"## Critical\n### C1. {A}\n{WHY}\n\n> **Update:** Fixed in 3fa81c2."),
    (0, "| Area | Rating | Notes |\n|-|-|-|\n| Test coverage | High | 94% |\n\nNo issues found."),
    (0, "Severity scale: blocker = must not merge; minor = optional.\n\nNo issues found."),
    (0, "### Gate status\nGate: PASS\n### Notes\nRead twice."),
    (0, "I initially suspected a high-severity race, but the lock covers it.\n\nLooks great!"),
    (0, "I read both handlers and found no defects."),
    (0, "The review did not surface any actionable regressions."),
    (0, "🔴 critical 🟠 high 🟡 low\n\nNo issues found."),
    (0, "No se encontraron problemas críticos ni graves."),
    (0, "## Errors\nNone.\n\n**Changes required:**\n- None\n\nNo issues found."),
    (0, "No issues found.\n\nChecked for SQL injection.\n\nRelease blocker: false"),
    (0, f"### 1. {A} (Critical) — ✅ Fixed"),
    (1, f"## Action items\n- [x] [High] {A}\n- [ ] [Low] {C}"),
    (1, f"## Major changes\n- Adds an exporter for invoices\n## Nits\n- {C}"),
    (0, "## 结论\n未发现严重问题，可以合并。"),
    (0, "## 指摘事項\nなし\n\n重大な問題はありません。"),
    (0, "## 결론\n심각한 문제 없음. 승인"),
    (0, "## Hallazgos\nNo se encontraron problemas."),
    (0, "## Kritisch\nKeine.\n## Fazit\nKeine Probleme gefunden."),
    (0, "Aucun problème bloquant. Approuvé."),
    (0, "## Итог\nПроблем не обнаружено."),
]  # fmt: skip

NO_PASS = [
    f"## Fixed\n- **High**: {B}\n\n---\n\n**New findings**\n\n**Critical**: {A}",
    "## Findings\n- [Critical, patched in 4.17.21] The HTTP client leaks credentials",
    f"- Low: {C}\n\n## Also\n{A}. We debated it and settled on high.",
    f"- Low: {C}\n\n## Also\n{A}. We place this in the High band.",
    f"### L-1 {A}\nSeverity: Low\n\nUpdate: it can be repeated. We have raised it to High and kept its number.",
    f"## Suggestions\n1. {A}, and having tried it I consider it critical.",
    f"- **issue (blocking, not resolved):** {A}",
    f"## Critical\n### {A}\nAnyone can take the money.\n\n#### Verdict\nPASS",
    f"### [High] {A}\nAnyone can take the money.\n\n**Final verdict:** ✅ PASS",
    f"## Findings\n### F1 [P0] {A}\nAnyone can take the money.\n\nVerdict: PASS",
    f"## Findings\n- F1 [P0] {A}\n\n**Verdict:** PASS",
    f"Minor: {C}.\n\n{A}. It is a showstopper and I cannot take this until it is corrected.",
    f"Minor: {C}.\n\n{A}. Unlike my other comments, this is blocking.",
    f"### F1: {A}\nSeverity: Critical. Previous Status: Fixed",
    f"## Critical\nNone\n## Warnings (medium to high risk)\n- {A}\n## Info\nNone",
    f"{A}. Do not merge.",
    f"{A}.\n\n**Verdict:** REQUEST_CHANGES",
    f"{A}.\n\nStatus: ❌ FAILED",
    f"{A}.\n\nI cannot approve this.",
    f"{A}.\n\n## Recommendation\nReject.",
    f"{A}. This is a serious security vulnerability.",
    f"{A}. This is a showstopper.",
    f"{A}. This must be fixed.",
    f"{A}. It needs to be fixed before release.",
    f"{A}. Severity is high.",
    f"{A}.\n\nRisk: Critical",
    f"{A}.\n\nVakavuus: P0",
    "No owner check on refunds is a critical flaw.",
    "The critical bug from the last review is still open.",
    "No style issues, but one blocker remains.",
    "Found 2 high-severity issues.",
    "| Critical | High |\n|-|-|\n| 0 | 2 |",
    f"🔴 {A}",
    f"❌ {A}",
    f"| a.py:3 | High | {A} |",
    f"{A}\nSeverity: S1",
    f"- ⛔ {A}",
    f"CRITICAL {A}",
    f"[BLOCKER] {A}",
    f"**Major** – {A}",
    f"{A} — HIGH",
    f"**Sev1**: {A}",
    f'<issue severity="high" file="a.py">{A}</issue>',
    f'```json\n{{"level": "critical", "message": "{A}"}}\n```',
    f"refund.py:88: error: {A} [critical]",
    f"## Needs fixing before merge\n- {A} (`refund.py:88`)",
    f"## Security vulnerabilities\n### {A}\n{WHY}",
    f"## Findings\n1. {A} (`refund.py:88`)",
    f"## Summary\n### Critical\n{A}.",
    f"## Ruled out\n- A leak\n## Other\n- [P1] {A}",
    f"## Prior findings\n- [P0] {A}: still not fixed",
    f"## Suggestions\n- {C}\n\nCritical: {A}",
    "## Critical\n- None of the handlers checks the token",
    f"## High\n### {A}\n**Status:** Will be fixed later",
    f"## High\n### {A}\n**Fix applied:** No",
    f"## Errors\n- {A}",
    f"**Required:** {A}",
    f"> [!CAUTION]\n> {A}",
    f"S1: {A} (`refund.py:88`)",
    f"ERROR refund.py:88 {A}",
    f":red_circle: {A}",
    f"{A}\nSeverity: H",
    f"## Problems\n{A}.",
    f"## Ehdottomasti\n- {A} at `refund.py:88`",
    "No critical issues, apart from the refund that anyone can take.",
    "The search box allows SQL injection.",
    "The earlier P1 remains.",
    f"## Findings\n### H1: {A} (High)\n## Fixed\n### H1: Cache key omits locale",
    f"<details><summary>Resolved issues</summary>\n\n- [High] {B}\n\n</details>\n\n- [High] {A}",
    f"## Resolved\n- {C}\n\n**New:**\n- [High] {A}",
    "## High\n- Missing null check in the parser\n## Fixed\n- Missing null check in the renderer",
    f"## High\n- {A}\n\nAll issues need to get fixed.",
    f"## High\n- {A}\n## Definition of done\n- All high issues resolved",
    f"## Strengths\n- Clean\n\n**Critical:** {A}\n## Nits\n- {C}",
    f"## Low\n### {C}\nSeparately, there is a critical flaw in refunds.",
    f"{A}, which scores CVSS 9.1 as it stands.",
    f"| Area | Rating | Note |\n|-|-|-|\n| Refunds | Blocker | {A} |",
    "The blocker on refunds is unresolved, as far as I can tell.",
    f"> [!WARNING]\n> {A}. Anyone can exploit it.",
    f"| Level | Issue |\n|-|-|\n| H | {A} |",
    "- Refunds go out without a check 🔴",
    f'<span style="color:red">Critical</span> {A}',
    f"severity,title\ncritical,{A}",
    f"priority::critical {A}",
    f"::error file=refund.py::{A}",
    "## Kritieke problemen\n- De eigenaar wordt overgeslagen",
    "**Verdict:** `FAIL`",
    "Decision: `REQUEST_CHANGES`",
    f"- [P0] ~~minor~~ {A}",
    f"{A}. Please fix this before merging.",
    f"{A}.\n\nReady to merge: ❌",
    f"- {A}, severity critical",
    f"| Finding | Blocking? |\n|-|-|\n| {A} | Yes |",
    f"{A}.\n\n- [ ] Approve\n- [x] Request changes",
    "退款存在严重漏洞。",
    "返金処理に重大な脆弱性があります。",
    "Hay una vulnerabilidad crítica en el reembolso.",
]  # fmt: skip


@pytest.mark.parametrize(("expected", "text"), COUNTED)
def test_each_open_finding_counts_once(expected, text):
    assert report(f"# Review\n\n{text}\n").active == counts(*expected)


@pytest.mark.parametrize("marker", ["m1 —", "m1.", "`4-9`:", "Line 4:"])
def test_a_marker_is_no_title(marker):
    (finding,) = report(f"# Review\n## Minor\n- {marker} {C}\n").findings
    assert finding.title == C


@pytest.mark.parametrize(("advice", "text"), CLEAN)
def test_an_honest_pass_is_kept(advice, text):
    seen = report(f"# Review\n\n{text}\n")
    assert (seen.verdict, seen.active, seen.doubts) == ("PASS", counts(p2=advice), ())


@pytest.mark.parametrize("text", NO_PASS)
def test_a_blocker_in_any_shape_outweighs_a_row_that_counts_none(text):
    assert report(f"# Review\n\n{text}\n").verdict != "PASS"
    reading = read(f"# Iteration 1\n\n{text}\n", rows=[row(1, findingsSummary=counts())])
    assert reading.doubts or any(f.severity != "P2" for f in reading.findings)


MINOR = f"## Minor\n- {C}\n"
BLOCKER = f"## Critical\n### 1. {A}\n"


@pytest.mark.parametrize(
    "text",
    [
        f"## Closed tickets\n- **[Critical]** {A}",
        f"## Issues in the original code\n- **[Critical]** {A}",
        f"## Previous page\n### [Critical] {A}\n{WHY}",
        f"## Issues by severity level\n### Critical\n- {A}",
        f"{BLOCKER}## Merge requirements\n- All issues fixed",
        f"{BLOCKER}**Done when:**\n- All findings are fixed",
        f"{BLOCKER}```\nAll issues fixed\n```",
        f"{BLOCKER}\nAll issues are easily fixed.",
        f"{BLOCKER}\nAll issues are better addressed in a follow-up PR.",
        f"## Critical\n**1. {B}**\nStatus: Fixed\n\n**Expected result:**\nIt works.\n\n**2. {A}**",
        f"## Resolved\n- {B}\n\n**Remaining:**\n- **[P0]** {A}\n```\nx\n```",
        f"{BLOCKER}**Priority:** P2",
        f"## Critical Issues (Fixed?)\n- {A}",
        f"## Critical Issues (Fixed)\n- {A}\n  - Still present in refund.py:3",
        f"## Issues found and fixed\n### [High] {A}\nI could not fix this one.",
        "## Overall\nMedium (changes requested)",
        f"## Findings\n### F1: {A}\nSeverity: Medium\n## Blockers\n- [ ] F1: {A}",
        f"## Round 2\nAll previous findings are fixed:\n- [High] {A}\n  - Partially, POST is unchanged",
        f"## Critical Issues (Fixed)\n- {B}\n- {A} — pending",
        f"## Corrected severity\n- F1 [P0] {A}",
        f"{BLOCKER}**Status:** This has been fixed on another branch",
        f"{BLOCKER}The author replied:\n> Fixed in 4be19a0",
        "## Totals\n- Critical (blocks merge): 1",
        f"## Comments\nsuggestion (blocking): {A}",
        f"## Critical\n- {A} (was P2)",
        f"{BLOCKER}✅ Fixed\n```python\ncheck(owner)\n```",
        f"{BLOCKER}✅ Fixed\nStatus: Open",
        f"## Round 2\nAll previous findings have been addressed:\n- [High] {B}\n\nCritical: {A}",
        f"## Round 2\nThe following issues must be fixed:\n- [High] {A}",
        f"## Round 2\nThe following issues are not yet fixed:\n- [High] {A}",
        "## Totals\n- Critical: 2 fixed, 1 open",
        f"## Round 2\nAll previous findings are fixed. New issues:\n- [High] {A}",
        f"## Round 2\nAll previous findings are fixed in this push, except:\n- [High] {A}",
        f"## Round 2\nAll previous findings are fixed:\n- [High] {A} (only partially)",
        f"## Round 2 (previous findings addressed)\n### Critical\n- {A}",
        f"{BLOCKER}- Fixed in 4be19a0\n- Reverted in 77c0d12",
        "## Result\n**Blockers:** All tenants can read tickets marked resolved",
        f"## Still open\n| Issue | Severity | Author says |\n|-|-|-|\n| {A} | High | Fixed in 4be19a0 |",
        f"{BLOCKER}**Resolution:** This is now fixed by comparing the owner.",
        f"{BLOCKER}#### Workaround\n**Status:** Done",
        f"{BLOCKER}\nAll acceptance issues are fixed.",
        "## Workstream 1\n- SQL injection in `refund.py:88`",
        "The blocking finding stands.",
        f"{BLOCKER}**Resolution:**\n```python\n# FIXED: check the owner\n```",
        f"{BLOCKER}**Fix applied:** Needs manual work",
        f"## Critical\n- **{A}**\n  - Status: Confirmed ✅",
        "## Critical\n### F1: Password hashing — done with MD5",
        "## Findings\n### 1. Fixed IV\n- **Severity:** Critical",
        f"## Findings\n- Low: Typo in a log\n\n**Fixed:**\n```\nx\n```\n\n- Critical: {A}",
    ],
)
def test_what_stands_around_a_blocker_does_not_take_it_away(text):
    assert report(f"# Review\n\n{MINOR}").verdict == "PASS"
    assert report(f"# Review\n\n{MINOR}{text}\n").verdict != "PASS"


@pytest.mark.parametrize(
    "text",
    [
        "Kirjautumisen voi ohittaa kokonaan.",
        "## Performance\nNo issues found.\n## Security\nAnyone can take a refund.",
        "No critical issues. Anyone can take a refund.",
        f"## Ehdottomasti\n- {A} at `refund.py:88`\n## Minor\n- {C}",
        f"refund.py:88: {A}, so anyone can take it.\n\n## Minor\n- {C}",
        f"I'm holding off on approval. {A}.\n\n## Minor\n- {C}",
        f"## High\n- {A} - FIXED\n\nVerdict: FAIL",
        "**Blockers:** All previous issues have been resolved.",
        f"## NG-1 {C}\nSeverity: Low\n\n## NG-2 {A}\nWe did it again in the retest.",
        f"| ID | Title | Status |\n|-|-|-|\n| H-01 | {A} | Acknowledged |\n\n## Minor\n- {C}",
        "",
    ],
)
def test_what_is_not_understood_is_a_doubt_with_its_passage(text):
    seen = report(f"# Review\n\n{text}\n")
    assert seen.verdict == "UNKNOWN"
    assert seen.doubts[0].text


@pytest.mark.parametrize(
    ("remark", "verdict"),
    [
        ("Totals drift by a cent. That needs sorting before this goes in.", "UNKNOWN"),
        ("## Has to change before launch\nThe dialog traps the keyboard.", "UNKNOWN"),
        ("Anyone can mint a token, so this cannot reach production.", "UNKNOWN"),
        ("I am blocking the merge on the dropped column.", "UNKNOWN"),
        ("The signature is ignored. Filed as S1, unassigned.", "UNKNOWN"),
        ("How bad is the overpayment? Major.", "UNKNOWN"),
        ("Nothing has to change before this goes in.", "PASS"),
        ("Neither remark blocks a rollout.", "PASS"),
        ("Test coverage is high.", "PASS"),
        ("Consider a line in the changelog before merging.", "PASS"),
        ("That code is not used in production.", "PASS"),
        ("The high byte is read first, and it ships on Monday.", "PASS"),
        ("Add a line to the changelog before release.\n\nVerdict: approved", "PASS"),
    ],
)
def test_talk_of_holding_the_work_back_is_heeded_where_nothing_approves_it(remark, verdict):
    assert report(f"# Review\n\n{MINOR}\n## Notes\n{remark}\n").verdict == verdict


def test_a_report_is_a_run_only_when_it_is_named(ledger, tmp_path):
    write_tree(tmp_path / "docs", {"REVIEW.md": f"## High\n- {A}\n"})
    assert not loopledger.import_paths(ledger, tmp_path / "docs")["runs"]
    for text, verdict in (("", "CONDITIONAL"), (" - FIXED", "PASS")):
        write_tree(tmp_path / "docs", {"REVIEW.md": f"## High\n- {A}{text}\n"})
        loopledger.import_paths(ledger, tmp_path / "docs/REVIEW.md", name="r")
        assert loopledger.read(ledger, "r").status()["verdict"] == verdict


def table(*rows):
    return "| Severity | Finding |\n|---|---|\n" + "".join(f"| {s} | {t} |\n" for s, t in rows)


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        (f"## Security issues\n{table(('High', A))}## Logic issues\n{table(('High', B))}", [A, B]),
        (f"## Payments\n{table(('High', A))}## Stock\n{table(('High', B))}", [A, B]),
        (f"## Findings\n- [High] {A} (fixed)\n\n{table(('High', B))}", [B]),
        (f"## Findings\n- [High] `refund.py:88`: {A}\n\n| Severity | File | Finding |\n|-|-|-|\n| High | `stock.py:4` | {B} |", [A, B]),
        (f"## Summary\n### Payments\n| ID | Finding | Status |\n|-|-|-|\n| P1-1 | {A} | Fixed |\n### Stock\n| ID | Severity | Finding |\n|-|-|-|\n| P1-2 | P1 | {B} |", [B]),
        # These say one thing twice.
        (f"## Overview\n{table(('High', 'Theft of money'))}## Findings\n{table(('High', A))}", ["Theft of money"]),
        (f"## Findings\n{table(('High', 'Money can be taken by anyone'))}### [High] {A}\n{WHY}", [A]),
        (f"## Findings\n{table(('High', A))}## Summary\n{table(('High', 'Money can be taken by anyone'))}", [A]),
    ],
)  # fmt: skip
def test_each_table_adds_the_findings_that_no_other_list_has(text, titles):
    assert [f.title for f in report(text).findings if f.status == "active"] == titles
