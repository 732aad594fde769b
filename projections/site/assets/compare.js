// Joins two runs' halves. Each half is a script that the site wrote, with its text already escaped.
"use strict";
{
  const selects = [...document.querySelectorAll("#choose select")];
  const facts = document.getElementById("facts");
  const onlyDifferences = document.getElementById("only-differences");
  const changes = document.getElementById("changes");
  const sides = new Map();

  for (const select of selects) select.value = state.get(select.name) ?? "";
  // Only a listed run is loaded, whatever the address says.
  const slugs = selects.map((select) => select.value);

  // A server compares any two runs, and a report only those that it lists.
  const paired = slugs.every(Boolean) && (changes.dataset.pairs?.split(" ").includes(slugs.join("/")) ?? true);
  document.getElementById("unpaired")?.toggleAttribute("hidden", paired);

  function load() {
    const paths = [...new Set(slugs.filter(Boolean))].map((slug) => `${slug}/side`);
    if (paired) paths.push(slugs.join("/versus-"));
    for (const path of paths) {
      const script = document.createElement("script");
      script.src = `runs/${path}.js`;
      script.onload = script.onerror = () => script.remove();
      document.head.append(script);
    }
  }

  function showFacts() {
    const [first, second] = slugs.map((slug) => new Map(sides.get(slug)?.facts));
    facts.hidden = !first.size || !second.size;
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
  };

  let shownChanges = "";
  window.loopledgerChanges = (html) => {
    if (html !== shownChanges) changes.innerHTML = shownChanges = html;
  };

  onlyDifferences.addEventListener("change", showFacts);
  document.addEventListener("ledger-changed", load);
  load();
}
