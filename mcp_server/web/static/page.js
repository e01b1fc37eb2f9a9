// What forms and links cannot do: copying, and keeping a screen up to date. Every screen works without it.
"use strict";

const REFRESH_MS = 2000;
const live = document.querySelector("[data-live]");
const pause = document.querySelector("[data-pause]");

// The token of an outcome works once, so it need not stay in the address.
const address = new URL(location);
if (address.searchParams.has("outcome")) {
  address.searchParams.delete("outcome");
  history.replaceState(null, "", address);
}

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  await navigator.clipboard.writeText(button.parentElement.querySelector("pre").textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

// A second click would restart or replay twice.
document.addEventListener("submit", (event) => {
  const button = event.submitter;
  if (!button || event.target.getAttribute("method") !== "post") return;
  if (button.ariaBusy) event.preventDefault();
  button.ariaBusy = "true";
});

addEventListener("pageshow", () => {
  for (const button of document.querySelectorAll("button[aria-busy]")) button.ariaBusy = null;
});

function isSameNode(shown, fresh) {
  return shown.nodeName === fresh.nodeName && shown.id === fresh.id;
}

// Make `shown` like `fresh`. Nodes are kept where they can be, and with them focus, selection and scroll.
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const { name } of [...shown.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const unused = [...shown.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    const place = unused.findIndex((node) => isSameNode(node, child));
    return [place < 0 ? child : unused.splice(place, 1)[0], child];
  });
  for (const node of unused) node.remove();
  pairs.forEach(([node, child], place) => {
    if (shown.childNodes[place] !== node) shown.insertBefore(node, shown.childNodes[place] ?? null);
    if (node !== child) patch(node, child);
  });
}

// The white space between elements would pair with the wrong neighbours.
function dropBlanks(root) {
  for (const parent of [root, ...root.querySelectorAll("tbody, section")]) {
    for (const node of [...parent.childNodes]) {
      if (node instanceof Text && !node.data.trim()) node.remove();
    }
  }
}

// Whether the reader is busy with a row that is about to go, or with a button.
function wouldDisturb(fresh) {
  const selection = getSelection();
  const held = [document.activeElement, selection.isCollapsed ? null : selection.anchorNode.parentElement];
  const rows = held.map((node) => node?.closest("tr[id]")).filter(Boolean);
  return rows.some((row) => !fresh.getElementById(row.id)) || live.querySelector("button[aria-busy]");
}

function isPaused() {
  return pause !== null && sessionStorage.getItem("paused") === "true";
}

async function refresh() {
  if (!document.hidden && !isPaused()) {
    const response = await fetch(location.href).catch(() => null);
    if (!response || response.status === 403) {
      document.getElementById("offline").hidden = false;
      return;
    }
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const region = fresh.getElementById(live.id);
    document.getElementById("stale").hidden = region !== null;
    if (region && !isPaused() && !wouldDisturb(fresh)) {
      dropBlanks(live);
      dropBlanks(region);
      patch(live, region);
    }
  }
  setTimeout(refresh, REFRESH_MS);
}

function showPause() {
  pause.hidden = false;
  pause.textContent = isPaused() ? "Resume" : "Pause";
  pause.classList.toggle("paused", isPaused());
}

if (pause) {
  showPause();
  pause.addEventListener("click", () => {
    sessionStorage.setItem("paused", !isPaused());
    showPause();
  });
}
if (live) setTimeout(refresh, REFRESH_MS);
