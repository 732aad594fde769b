// Follows the ledger. A newer page is patched into this one, so scroll, focus and open rows stay.
"use strict";
{
  const POLL_MILLISECONDS = 500;
  const PATIENCE_SECONDS = 4;
  const liveStatus = document.getElementById("live-status");
  const disconnected = document.getElementById("disconnected");
  let shown = null;

  const keyOf = (node) => `${node.nodeName} ${node.id || (node.nodeName === "OPTION" ? node.value : "")}`;

  function patch(node, fresh) {
    if (node.nodeType !== Node.ELEMENT_NODE) {
      if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
      return;
    }
    if (node.hasAttribute("data-keep") || node.isEqualNode(fresh)) return;
    for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === node.getAttribute(name)) continue;
      value === null ? node.removeAttribute(name) : node.setAttribute(name, value);
    }
    patchChildren(node, fresh);
  }

  function patchChildren(node, fresh) {
    const spare = new Map();
    for (const child of [...node.childNodes].reverse()) {
      spare.get(keyOf(child))?.push(child) ?? spare.set(keyOf(child), [child]);
    }
    const wanted = [...fresh.childNodes].map((child) => {
      const old = spare.get(keyOf(child))?.pop();
      if (old) patch(old, child);
      return old ?? child;
    });
    for (const child of [...spare.values()].flat()) child.remove();
    // Moving an element would drop its focus, so what stands between is moved instead.
    let cursor = node.firstChild;
    for (const child of wanted) {
      while (child.parentNode === node && cursor !== child && cursor.nodeType === Node.TEXT_NODE) {
        const text = cursor;
        cursor = cursor.nextSibling;
        text.remove();
      }
      if (child === cursor) cursor = cursor.nextSibling;
      else node.insertBefore(child, cursor);
    }
  }

  async function get(address, isWanted) {
    const response = await fetch(address, { signal: AbortSignal.timeout(60_000) });
    if (!isWanted(response)) throw new Error(await response.text());
    return response.text();
  }

  async function refresh() {
    const html = await get(location.href, (response) => response.ok || response.status === 404);
    const fresh = new DOMParser().parseFromString(html, "text/html");
    arrange(fresh);
    patch(document.body, fresh.body);
    showState();
    document.dispatchEvent(new Event("ledger-changed"));
  }

  function say(text, tone, why = "") {
    if (liveStatus.textContent !== text) liveStatus.textContent = text;
    liveStatus.className = `badge ${tone}`;
    if (disconnected.textContent !== why) disconnected.textContent = why;
    disconnected.hidden = !why;
  }

  const lose = (why) => say("✕ Not following", "bad", `This page may be out of date: ${why}`);

  async function follow() {
    // The request goes on, so that a server which is only slow is heard when it answers.
    const silence = setTimeout(lose, PATIENCE_SECONDS * 1000, "the server has not answered");
    try {
      if (!document.hidden) {
        const head = await get("/head", (response) => response.ok);
        if (head !== shown) await refresh();
        shown = head;
        say(`● ${liveStatus.dataset.following}`, "good");
      }
    } catch (error) {
      lose(error.name === "TimeoutError" ? "the server has not answered" : error.message);
    }
    clearTimeout(silence);
    setTimeout(follow, POLL_MILLISECONDS);
  }

  follow();
}
