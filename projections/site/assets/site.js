// Search, filter, sort and pages. Their state is the address's query, so it outlives reloads and can be sent.
"use strict";

const CONTROLS = ".tools [name]";
const SLIDER = ".travel [type=range]";
const ROWS_PER_PAGE = 200;
const state = new URLSearchParams(location.search);
const query = () => (state.size ? `?${state}` : "");
const collator = new Intl.Collator("en", { numeric: true });

// `root` is this document, or a newer copy that is about to be shown.
function arrange(root) {
  for (const list of root.querySelectorAll("[data-list]")) {
    filter(list);
    sort(list);
    paginate(list);
  }
  for (const link of root.querySelectorAll("a[data-carry]")) {
    link.setAttribute("href", link.getAttribute("href").split("?")[0] + query());
  }
}

function filter(list) {
  const tests = [...list.querySelectorAll(CONTROLS)].flatMap((control) => {
    const wanted = state.get(control.name);
    if (!wanted) return [];
    if (!("search" in control.dataset)) {
      return (row) => row.dataset[control.name].split(" ").includes(wanted);
    }
    const words = wanted.toLowerCase().split(/\s+/);
    return (row) => {
      const text = `${row.textContent} ${row.dataset.flag ?? ""}`.toLowerCase();
      return words.every((word) => text.includes(word));
    };
  });
  const rows = [...list.querySelectorAll("[data-row]")];
  for (const row of rows) row.hidden = !tests.every((test) => test(row));
  const shown = rows.filter((row) => !row.hidden).length;
  list.querySelector(".tools output").textContent = tests.length ? `${shown} of ${rows.length}` : "";
  list.querySelector("[data-none]")?.toggleAttribute("hidden", shown > 0);
}

function sort(list) {
  const order = state.get("sort") ?? "";
  for (const button of list.querySelectorAll("[data-sort]")) {
    const header = button.closest("th");
    const sign = { [button.dataset.sort]: 1, [`-${button.dataset.sort}`]: -1 }[order];
    header.removeAttribute("aria-sort");
    if (sign !== 1 && sign !== -1) continue;
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const body = header.closest("table").tBodies[0];
    const keyed = [...body.rows].map((row) => {
      const cell = row.cells[header.cellIndex];
      return { row, key: cell.dataset.key ?? cell.textContent.trim() };
    });
    keyed.sort((a, b) => sign * collator.compare(a.key, b.key) || collator.compare(a.row.id, b.row.id));
    for (const { row } of keyed) body.append(row);
  }
}

const matching = (list) => [...list.querySelectorAll("[data-row]:not([hidden])")];

// Of the rows that the filter let through, hides those of other pages, which spares their layout.
function paginate(list) {
  const rows = matching(list);
  const pages = Math.max(1, Math.ceil(rows.length / ROWS_PER_PAGE));
  const page = Math.min(Math.max(parseInt(state.get("page")) || 1, 1), pages);
  const [first, last] = [(page - 1) * ROWS_PER_PAGE, Math.min(page * ROWS_PER_PAGE, rows.length)];
  rows.forEach((row, index) => row.classList.toggle("off-page", index < first || index >= last));
  list.classList.add("paged");
  if (pages > 1 && !list.querySelector(".row-pager")) {
    const pager = `<nav class="pager row-pager" aria-label="Pages of this list">
      <button type="button">Previous</button><span role="status"></span><button type="button">Next</button></nav>`;
    list.querySelector(".tools").insertAdjacentHTML("afterend", pager);
    list.insertAdjacentHTML("beforeend", pager);
  }
  for (const pager of list.querySelectorAll(".row-pager")) {
    const [previous, label, next] = pager.children;
    pager.hidden = pages === 1;
    label.textContent = `${first + 1}–${last} of ${rows.length}`;
    Object.assign(previous, { value: page - 1, disabled: page === 1 });
    Object.assign(next, { value: page + 1, disabled: page === pages });
  }
}

function showState() {
  for (const control of document.querySelectorAll(CONTROLS)) {
    const value = state.get(control.name) ?? "";
    if (control.value !== value) control.value = value;
  }
  for (const slider of document.querySelectorAll(SLIDER)) {
    slider.form.querySelector("output").textContent = slider.value;
    slider.form.classList.toggle("moved", slider.value !== slider.defaultValue);
  }
}

function change(values) {
  state.delete("page");
  for (const [name, value] of values) value ? state.set(name, value) : state.delete(name);
  history.replaceState(null, "", location.pathname + query() + location.hash);
  showState();
  arrange(document);
}

let chosen = [];

// The last two runs that were ticked are the ones to compare.
function choose(box) {
  chosen = chosen.filter((other) => other !== box);
  if (box.checked) chosen.push(box);
  if (chosen.length > 2) chosen.shift().checked = false;
  const button = document.getElementById("compare-chosen");
  button.href = `compare.html?${new URLSearchParams(chosen.map((one, i) => ["ab"[i], one.value]))}`;
  button.textContent = chosen.length ? `Compare ${chosen.length} of 2` : "Compare";
  button.classList.toggle("primary", chosen.length === 2);
}

function reveal() {
  const target = document.querySelector(":target");
  if (!target?.matches("tr, article, details")) return;
  if (target.hidden) change([...target.closest("[data-list]").querySelectorAll(CONTROLS)].map((c) => [c.name, ""]));
  if (target.matches(".off-page")) {
    const position = matching(target.closest("[data-list]")).indexOf(target);
    change([["page", Math.floor(position / ROWS_PER_PAGE) + 1]]);
  }
  target.querySelector("details")?.setAttribute("open", "");
  target.scrollIntoView();
}

document.addEventListener("input", ({ target }) => {
  if (target.matches(CONTROLS)) change([[target.name, target.value]]);
  else if (target.matches(".pick input")) choose(target);
  else if (target.matches(SLIDER)) showState();
});

// Going to another event keeps the search, filter and sort.
addEventListener("formdata", ({ target, formData }) => {
  if (!target.matches(".travel")) return;
  for (const [name, value] of state) if (!formData.has(name)) formData.set(name, value);
}, true);

document.addEventListener("click", (event) => {
  const header = event.target.closest("[data-sort]");
  const preset = event.target.closest("[data-preset]");
  if (header) {
    const orders = [header.dataset.sort, `-${header.dataset.sort}`];
    if ("descending" in header.dataset) orders.reverse();
    change([["sort", orders[Number(state.get("sort") === orders[0])]]]);
  } else if (event.target.matches(".row-pager button")) {
    change([["page", event.target.value]]);
    event.target.closest("[data-list]").querySelector(".row-pager").scrollIntoView({ block: "nearest" });
  } else if (preset && !event.metaKey && !event.ctrlKey) {
    event.preventDefault();
    const cleared = [...document.querySelectorAll(CONTROLS)].map((control) => [control.name, ""]);
    change([...cleared, ...new URLSearchParams(preset.search)]);
  } else if (event.target.matches(SLIDER)) {
    event.target.form.requestSubmit();
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[data-search]");
  if (event.key === "/" && search && !event.ctrlKey && !event.metaKey && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});

addEventListener("hashchange", reveal);
addEventListener("load", reveal);
// Back can bring a page as it was left, with its controls set for the page that came next.
addEventListener("pageshow", () => {
  document.querySelector(".travel")?.reset();
  showState();
  document.querySelectorAll(".pick :checked").forEach(choose);
});
showState();
arrange(document);
