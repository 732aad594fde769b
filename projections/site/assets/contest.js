// Two experiments against each other. It is done here, since a report cannot hold every pair.
"use strict";

const contest = (() => {
  const DIRECTIONS = { minimize: "lower is better", maximize: "higher is better" };
  const LOOKS = [["accent", "solid", "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0"], ["warn", "dashed", "m-3-3h6v6h-6z"]];
  const [WIDTH, HEIGHT, MARGIN, MARGIN_BELOW, CHARACTER_WIDTH] = [1100, 300, 12, 30, 9];

  const shown = (value, digits = 15) => String(Number(value.toPrecision(digits)));

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  // Round values in the range, 1, 2 or 5 times a power of ten apart.
  function ticks(low, high, least) {
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map((digit) => digit * power).find((one) => one >= least);
    const first = Math.ceil(low / step);
    return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
  }

  // As `plot.html` draws one. Only numbers go into the markup.
  function figure(runs, title) {
    const points = runs.flatMap((run) => [...run.line, ...run.trials]);
    const most = (of) => points.reduce((so, point) => Math.max(so, of(point)), -Infinity);
    const [last, top, bottom] = [most(([x]) => x), most(([, y]) => y), -most(([, y]) => -y)];
    const room = Math.max((top - bottom) * 0.08, Math.abs(top) * 1e-6) || 1;
    const [low, high] = [bottom - room, top + room];
    const levels = ticks(low, high, (high - low) / 6);
    const left = MARGIN + CHARACTER_WIDTH * Math.max(...levels.map((level) => shown(level, 12).length));
    const x = (row) => left + ((row - 0.5) / (last - 0.5)) * (WIDTH - MARGIN - left);
    const y = (value) => MARGIN + ((high - value) / (high - low)) * (HEIGHT - MARGIN - MARGIN_BELOW);
    const at = ([row, value]) => `${x(row)} ${y(value)} `;
    const series = (index, line, marks) => {
      const [tone, dashes, outline] = LOOKS[index];
      const drawn = marks.map((mark) => `<path class="mark" d="M${mark}${outline}"/>`).join("");
      return `<g class="series ${tone} ${dashes}${marks.length >= 120 ? " crowded" : ""}"><path d="M${line}"/>${drawn}</g>`;
    };
    const picture = element("div", "picture");
    picture.innerHTML = `<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img">
      <g class="axis y">${levels.map((level) => `<path d="M${left} ${y(level)}H${WIDTH - MARGIN}"/>
        <text x="${left - 6}" y="${y(level)}" dy="0.35em">${shown(level, 12)}</text>`).join("")}</g>
      <g class="axis x">${ticks(1, last, Math.max(last / 12, 1)).map((row) =>
        `<text x="${x(row)}" y="${HEIGHT - MARGIN_BELOW + 8}" dy="1em">${row}</text>`).join("")}</g>
      ${runs.map((run, index) => series(index, run.line.map(at).join(""), run.trials.map(at))).join("")}</svg>`;
    picture.firstChild.setAttribute("aria-label", title);
    const legend = runs.map((run, index) => {
      const item = element("li", "");
      item.innerHTML = `<svg viewBox="0 0 24 12" aria-hidden="true">${series(index, "0 6h24", ["12 6"])}</svg>`;
      item.append(run.name);
      return item;
    });
    const below = element("p", "axis-title", "Rows, in order. Lines are the best so far; far outliers are left out");
    return element("figure", "card plot wide", element("figcaption", "", title), picture, below, element("ul", "legend", ...legend));
  }

  // What is known of only one run cannot differ. A merge judges likewise.
  const differ = ([a, b], fact) => a[fact] !== null && b[fact] !== null && a[fact] !== b[fact];

  const noiseOf = ([a, b]) => (a.noise ?? 0) + (b.noise ?? 0);
  const startApart = (runs) => differ(runs, "baseline") && Math.abs(runs[0].baseline - runs[1].baseline) > noiseOf(runs);

  function obstacle(runs, direction) {
    if (["key", "unit", "direction"].some((fact) => differ(runs, fact))) {
      const has = (run) => `${run.name} has ${run.metric} (${DIRECTIONS[run.direction] ?? "direction unknown"})`;
      return `The metrics differ: ${runs.map(has).join("; ")}. Neither can be called better, and each plot has its own scale.`;
    }
    const [unnamed, idle] = [runs.find((run) => !run.key), runs.find((run) => !run.line.length)];
    const why = idle ? `${idle.name} has no result` : unnamed ? `the metric of ${unnamed.name} is unknown` : "";
    if (why || !direction) return `Neither can be called better: ${why || "the metric's direction is unknown"}.`;
    const shareEvaluator = runs[0].evaluator !== null && runs[0].evaluator === runs[1].evaluator;
    if (runs[0].vague && startApart(runs) && !shareEvaluator) {
      return `Neither can be called better: “${runs[0].key}” does not say what is measured, and the baselines differ.`;
    }
  }

  function ranking(runs, direction) {
    const [ahead, behind] = runs.toSorted((a, b) => (a.best - b.best) * (direction === "minimize" ? 1 : -1));
    const [lead, noise] = [Math.abs(ahead.best - behind.best), noiseOf(runs)];
    const figures = `${shown(ahead.best)} against ${shown(behind.best)}`;
    if (!lead) return [element("b", "", "Neither is better"), `: both reach ${shown(ahead.best)}.`];
    if (lead <= noise) {
      return [element("b", "", "Too close to call"), `: ${ahead.name} leads, ${figures}, by less than the noise of ${shown(noise, 3)}.`];
    }
    const caveat = runs.some((run) => run.noise === null) ? " Without repeats of both, that lead could be noise." : "";
    return [element("b", "", `${ahead.name} is better`), `: ${figures}.${caveat}`];
  }

  function* cautions(runs) {
    const [a, b] = runs;
    if (differ(runs, "evaluator")) yield "They were not measured by the same evaluator, so the ranking may mislead.";
    if (startApart(runs)) {
      yield `They start from different baselines, ${shown(a.baseline)} and ${shown(b.baseline)}, and so may not measure the same thing.`;
    }
    for (const run of runs) if (run.segments > 1) yield `Only the last segment of ${run.name} is compared.`;
  }

  // The elements that say which of two sides is better, or why neither is.
  return (sides) => {
    if (!sides.every((side) => side?.score)) return [];
    const runs = sides.map((side) => ({ name: side.name, ...side.score }));
    const direction = runs[0].direction ?? runs[1].direction;
    const warning = (text) => element("p", "callout warn", text);
    const why = obstacle(runs, direction);
    if (why) return [warning(why)];
    const title = `${runs[0].metric}, ${DIRECTIONS[direction]}`;
    return [element("p", "card", ...ranking(runs, direction)), ...[...cautions(runs)].map(warning), figure(runs, title)];
  };
})();
