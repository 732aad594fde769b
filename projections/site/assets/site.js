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
  }
  for (const [key, list] of pageables(root)) paginate(list, key);
  for (const link of root.querySelectorAll("a[data-carry]")) {
    link.setAttribute("href", link.getAttribute("href").split("?")[0] + query());
  }
}

function filter(list) {
  const tests = [...list.querySelectorAll(CONTROLS)].flatMap((control) => {
    const wanted = state.get(control.name);
    if (!wanted) return [];
    if (!("search" in control.dataset)) {
      return (row) => row.dataset[control.name]?.split(" ").includes(wanted);
    }
    const words = wanted.toLowerCase().split(/[\s`]+/);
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
    // A row with nothing in the column comes last either way.
    keyed.sort((a, b) => !a.key - !b.key || sign * collator.compare(a.key, b.key) || collator.compare(a.row.id, b.row.id));
    for (const { row } of keyed) body.append(row);
  }
}

// A list that has no tools names its rows in `data-rows`. Each has its own key in the address.
function pageables(root) {
  const lists = new Map();
  for (const list of root.querySelectorAll("[data-list], [data-rows]:not([data-list] *)")) {
    let key = list.matches("[data-list]") && !lists.has("page") ? "page" : `page-${list.closest("[id]").id}`;
    while (lists.has(key)) key += "-";
    lists.set(key, list);
  }
  return lists;
}

const matching = (list) => [...list.querySelectorAll(list.dataset.rows ?? "[data-row]:not([hidden])")];

// Of the rows that the filter let through, hides those of other pages, which spares their layout.
function paginate(list, key) {
  const rows = matching(list);
  const pages = Math.max(1, Math.ceil(rows.length / ROWS_PER_PAGE));
  const page = Math.min(Math.max(parseInt(state.get(key)) || 1, 1), pages);
  const [first, last] = [(page - 1) * ROWS_PER_PAGE, Math.min(page * ROWS_PER_PAGE, rows.length)];
  rows.forEach((row, index) => row.classList.toggle("off-page", index < first || index >= last));
  list.classList.add("paged");
  const tools = list.querySelector(".tools");
  const pagers = () => (tools ? [tools.nextElementSibling, list.lastElementChild] : [list.previousElementSibling, list.nextElementSibling])
    .filter((one) => one?.matches(".row-pager"));
  if (pages > 1 && pagers().length < 2) {
    const pager = `<nav class="pager row-pager" aria-label="Pages of this list">
      <button type="button">Previous</button><span role="status"></span><button type="button">Next</button></nav>`;
    (tools ?? list).insertAdjacentHTML(tools ? "afterend" : "beforebegin", pager);
    list.insertAdjacentHTML(tools ? "beforeend" : "afterend", pager);
  }
  for (const pager of pagers()) {
    const [previous, label, next] = pager.children;
    pager.hidden = pages === 1;
    label.textContent = `${first + 1}–${last} of ${rows.length}`;
    Object.assign(previous, { name: key, value: page - 1, disabled: page === 1 });
    Object.assign(next, { name: key, value: page + 1, disabled: page === pages });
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
  if (values.some(([name]) => !name.startsWith("page"))) {
    for (const [key, list] of pageables(document)) if (list.matches("[data-list]")) state.delete(key);
  }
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
  for (const [key, list] of target.matches(".off-page") ? pageables(document) : []) {
    if (list.contains(target)) change([[key, Math.floor(matching(list).indexOf(target) / ROWS_PER_PAGE) + 1]]);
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
    change([[event.target.name, event.target.value]]);
    document.getElementsByName(event.target.name)[0].scrollIntoView({ block: "nearest" });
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
