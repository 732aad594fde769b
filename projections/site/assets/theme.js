// Runs before the first paint, so that a chosen theme does not flash.
"use strict";
{
  const root = document.documentElement;
  root.classList.add("js");
  try {
    root.dataset.theme = localStorage.getItem("loopledger-theme") ?? "";
  } catch {
    // Where storage is forbidden, the system's theme applies.
  }
  document.addEventListener("click", (event) => {
    if (!event.target.closest("#theme")) return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    try {
      localStorage.setItem("loopledger-theme", root.dataset.theme === system ? "" : root.dataset.theme);
    } catch {
      // Then the choice lasts for this page.
    }
  });
}
