"""Which column is the metric, and which way is better, where a log does not say."""

import re
from collections.abc import Iterable, Sequence

from loopledger.reducers.experiment.cells import is_missing, is_number
from loopledger.reducers.experiment.columns import key_of, role_of
from loopledger.reducers.experiment.model import Provenance, Trial
from loopledger.reducers.experiment.outcomes import KEPT, Outcome
from loopledger.reducers.experiment.records import Direction
from loopledger.reducers.experiment.sheets import Sheet

Result = tuple[float | None, Outcome]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


METRIC_KEYS = ("metric", "metric_value", "primary_metric", "primary_value", "value", "objective")
# Columns that are numeric and still not what was optimised: bookkeeping, then settings.
_BOOKKEEPING = re.compile(
    r"(delta|diff|prev|parent)(_.*)?|segment|confidence|version|phase|job|day"
    r"|(.*_)?(id|seed|delta|timestamp|date)|(iter|iteration|run|exp|trial)_(no|num|number|idx)"
)
_COUNT_OR_RATE = re.compile(r"(n|num|max)_.*|.*_(lr|steps|epochs|params|layers|dim)")
# `baseline_ms` is not the metric, but `speedup_vs_baseline` and `time_to_target` may be.
_DERIVED = re.compile(
    r"(^|_)(?<!_vs_)(?<!_to_)(baseline|before|previous|old|improvement|change|target|threshold)(_|$)"
)
_HELD_OUT = ("val", "valid", "validation", "test", "eval", "dev")
_SETTINGS = _words(
    "lr learning_rate epoch epochs step steps num_steps batch batch_size bs depth layers n_layers "
    "num_layers width dim heads seq_len dropout wd weight_decay warmup params n_params num_params "
    "params_m gpu gpus threads workers agent worker model config variant branch dataset task "
    "stage fold samples n_samples best best_so_far memory_gb alpha beta gamma lambda momentum"
)
_LOWER = _words(
    "loss bpb bpc bpw bits ppl perplexity error errors err rmse mse mae mape smape rmsle nll wer "
    "cer logloss brier ece fid latency time duration elapsed runtime wall ms us µs μs ns sec secs "
    "seconds cycles instructions bytes kb mb gb size memory mem rss vram allocs allocations cost "
    "failures failed failing warnings violations bugs issues regret drawdown distance gap crps "
    "p50 p90 p95 p99 ttft lcp gas energy complexity loc penalty kl eer ce"
)
_HIGHER = _words(
    "accuracy acc f1 auc auroc auprc roc precision recall map mrr ndcg bleu rouge iou miou dice "
    "psnr ssim r2 reward sharpe sortino calmar profit pnl roi return throughput speedup speed tps "
    "qps rps fps ops gflops tflops mfu bandwidth coverage pass passed passing win wins winrate elo "
    "success solved correct fitness spearman pearson corr correlation top1 hit"
)
# Most scores are maximized, but a clear trend in the log says more than this word does.
_VAGUE = _words("score quality performance rating")
_PER_SECOND = ("per_s", "per_sec", "per_second", "tok_s", "toks_s", "tokens_s", "tok_sec", "mb_s")
_COUNTED = _words("tok toks tokens req reqs ops it iter img images samples rows gb mb mib frames")


def measurement_columns(sheet: Sheet, taken: Sequence[str | None]) -> list[str]:
    """Keys of the columns that hold numbers, the likeliest metric first."""
    keys = [
        key
        for key in sheet.names
        if key not in taken and role_of(key) in (None, "status") and not _BOOKKEEPING.fullmatch(key)
    ]
    ranks = {key: _rank(key, sheet.column(key)) for key in keys}
    for key in keys:
        if key.startswith("train_") and any(f"{one}_{key[6:]}" in ranks for one in _HELD_OUT):
            ranks[key] = max(ranks[key], 2)
    return sorted((key for key in keys if ranks[key] < 4), key=ranks.__getitem__)


def misses_and_hits(name: str, results: Iterable[Result]) -> tuple[int, int]:
    """How many keeps and discards go against a column, and how many it accounts for."""
    (fell, rose), (above, below) = _moves(results)
    scores: dict[Direction, tuple[int, int]] = {
        "minimize": (rose + below, fell and fell + above),
        "maximize": (fell + above, rose and rose + below),
    }
    by_name = direction_of_name(name)
    return scores[by_name] if by_name else min(scores.values())


def _rank(key: str, column: list[object]) -> int:
    """0 is named as the metric, 1 a measurement, 2 a setting or aside, 3 empty, 4 not numbers."""
    filled = [cell for cell in column if not is_missing(cell)]
    numbers = sum(map(is_number, filled))
    is_metric_name = key in METRIC_KEYS or direction_of_name(key) is not None
    if 2 * numbers < len(filled) and not (numbers and is_metric_name):
        return 4
    if key in METRIC_KEYS and (numbers or not column):
        return 0
    if key in _SETTINGS or _DERIVED.search(key):
        return 2
    is_constant = numbers >= 4 and all(cell == filled[0] for cell in filled)
    is_counter = key not in _VAGUE and _counts_rows(filled)
    if not is_metric_name and (is_constant or is_counter or _COUNT_OR_RATE.fullmatch(key)):
        return 2
    return 1 if numbers or is_metric_name else 3


def _counts_rows(cells: list[object]) -> bool:
    written = [str(cell) for cell in cells]
    return len(cells) >= 3 and any(
        all(text == str(n) for n, text in enumerate(written, first)) for first in (0, 1)
    )


def direction_of_word(text: str) -> Direction | None:
    """A declaration such as `lower`, `higher_is_better` or `min`."""
    words = set(key_of(text[:200]).split("_"))
    lower = bool(words & _words("lower low min minimize minimise smaller less decrease down"))
    higher = bool(words & _words("higher high max maximize maximise larger more increase up"))
    return None if lower == higher else "minimize" if lower else "maximize"


def direction_of_name(name: str) -> Direction | None:
    key = key_of(name)
    words = key.split("_")
    if "↓" in name or {"lower", "better"} <= set(words):
        return "minimize"
    if "↑" in name or {"higher", "better"} <= set(words):
        return "maximize"
    is_rate = len(words) > 1 and words[-1] in ("s", "sec") and words[-2] in _COUNTED
    if is_rate or key.endswith(_PER_SECOND):
        return "maximize"
    words += [word.rstrip("0123456789") for word in words]
    lower, higher = bool(_LOWER.intersection(words)), bool(_HIGHER.intersection(words))
    if lower == higher:
        return "minimize" if not lower and key.endswith("_s") else None
    if {"neg", "negative", "reduction", "saved", "savings"} & set(words):
        return None
    return "minimize" if lower else "maximize"


def infer_direction(name: str, trials: Sequence[Trial]) -> tuple[Direction | None, Provenance]:
    """A clear trend of the keeps decides; then the name; then whatever the rows suggest."""
    (fell, rose), (above, below) = _moves((trial.value, trial.outcome) for trial in trials)
    trend = f"of the keeps, {fell} fell and {rose} rose"
    both = f"{trend}; of the discards, {above} were higher and {below} lower than the last keep"
    by_name = direction_of_name(name)
    lower, higher = 3 * fell + above, 3 * rose + below
    by_rows: Direction = "minimize" if lower > higher else "maximize"
    if abs(fell - rose) >= 3 and max(fell, rose) >= 3 * min(fell, rose):
        return "minimize" if fell > rose else "maximize", Provenance("inferred", trend)
    if by_name and not (min(lower, higher) == 0 and fell + rose and above + below >= 2):
        usually = "lower" if by_name == "minimize" else "higher"
        return by_name, Provenance("inferred", f"{usually} is usually better for {name}; {trend}")
    is_vague = bool(_VAGUE & set(key_of(name).split("_")))
    if is_vague and not (fell > rose and lower > higher) and not (above >= 3 and not higher):
        return "maximize", Provenance("inferred", f"higher is usually better for {name}; {trend}")
    if lower != higher:
        return by_rows, Provenance("inferred", both)
    return None, Provenance("unknown", "neither the metric's name nor the keeps show it")


def _moves(results: Iterable[Result]) -> tuple[tuple[int, int], tuple[int, int]]:
    """Keeps below and above the keep before them; discards above and below it."""
    fell = rose = above = below = 0
    last_kept = None
    for value, outcome in results:
        if value is None:
            continue
        if last_kept is not None and outcome == "keep":
            fell, rose = fell + (value < last_kept), rose + (value > last_kept)
        elif last_kept is not None and outcome == "discard" and value:
            above, below = above + (value > last_kept), below + (value < last_kept)
        if outcome in KEPT:
            last_kept = value
    return (fell, rose), (above, below)
