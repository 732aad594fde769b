// Joins two runs' halves. Each half is a script that the site wrote, with its text already escaped.
"use strict";
{
  const selects = [...document.querySelectorAll("#choose select")];
  const facts = document.getElementById("facts");
  const onlyDifferences = document.getElementById("only-differences");
  const changes = document.getElementById("changes");
  const sides = new Map();

  function showChoice() {
    for (const select of selects) select.value = state.get(select.name) ?? "";
  }

  showChoice();
  // Only a listed run is loaded, whatever the address says.
  const slugs = selects.map((select) => select.value);

  // A server compares any two runs, and a report only those that it lists.
  const paired = slugs.every(Boolean) && (changes.dataset.pairs?.split(" ").includes(slugs.join("/")) ?? true);
  document.getElementById("unpaired")?.toggleAttribute("hidden", paired);

  function include(path, onFailure) {
    const script = Object.assign(document.createElement("script"), { src: `runs/${path}.js` });
    script.onload = () => script.remove();
    script.onerror = () => {
      script.remove();
      onFailure();
    };
    document.head.append(script);
  }

  // A part that does not come, say of a run that was lost to damage, must not stay as it was.
  function load() {
    const html = `<p class="callout warn">This run could not be loaded.</p>`;
    for (const slug of new Set(slugs.filter(Boolean))) {
      include(`${slug}/side`, () => window.loopledgerSide({ slug, html, facts: [] }));
    }
    if (paired) include(slugs.join("/versus-"), () => window.loopledgerChanges(""));
  }

  function showFacts() {
    const [first, second] = slugs.map((slug) => new Map(sides.get(slug)?.facts));
    facts.hidden = !first.size || !second.size;
    slugs.forEach((slug, index) => (facts.querySelectorAll("th")[index + 1].textContent = sides.get(slug)?.name));
    const body = facts.querySelector("tbody");
    body.replaceChildren();
    for (const label of new Set([...first.keys(), ...second.keys()])) {
      const values = [first.get(label) ?? "–", second.get(label) ?? "–"];
      const differs = values[0] !== values[1];
      if (onlyDifferences.checked && !differs) continue;
      const row = body.insertRow();
      row.classList.toggle("differs", differs);
      for (const text of [differs ? `${label} ≠` : label, ...values]) row.insertCell().textContent = text;
    }
  }

  window.loopledgerSide = (side) => {
    if (sides.get(side.slug)?.html !== side.html) {
      document.querySelectorAll("#sides > section").forEach((section, index) => {
        if (slugs[index] === side.slug) section.innerHTML = side.html;
      });
    }
    sides.set(side.slug, side);
    showFacts();
    document.getElementById("contest").replaceChildren(...contest(slugs.map((slug) => sides.get(slug))));
    if (side.score) document.getElementById("unpaired")?.remove();
    arrange(document);
  };

  let shownChanges = "";
  window.loopledgerChanges = (html) => {
    if (html !== shownChanges) changes.innerHTML = shownChanges = html;
    arrange(document);
  };

  onlyDifferences.addEventListener("change", showFacts);
  // Under our policy, Firefox submits no form of a page from disk.
  document.getElementById("choose").addEventListener("submit", (event) => {
    event.preventDefault();
    location.search = new URLSearchParams(new FormData(event.target));
  });
  addEventListener("pageshow", showChoice);
  document.addEventListener("ledger-changed", load);
  load();
}
