// Keeps each element that has an id and data-live="KINDS" up to date with the event stream.

import { rememberPlace, returnToPlace } from "./place.js";

const MIN_GAP_MS = 300;
const CLOCK_MS = 1000;
const SLOW_CLOCK_MS = 30000;
const MESSAGE_MS = 15000;
const regions = () => [...document.querySelectorAll("[data-live]")];
let source, isFetching, isDue, isGone, fetchedAt = Date.now();

// Changes only what differs, so focus, ticks, typed text and open details stay as the user left them.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "tabindex" || value === old.getAttribute(name)) continue;
    // A tick on "All" was not meant for what has come since.
    if (name === "value" && old.type === "checkbox") old.checked = false;
    value === null ? old.removeAttribute(name) : old.setAttribute(name, value);
  }
  // A button is never reused for another action, or a key press could land on the wrong one.
  const key = (node) => ["id", "action", "formaction"].map((name) => node.getAttribute?.(name)) + node.nodeName;
  const unused = Map.groupBy(old.childNodes, key);
  const wanted = [...fresh.childNodes].map((child) => {
    const twin = unused.get(key(child))?.shift();
    if (twin) morph(twin, child);
    return twin ?? child;
  });
  [...unused.values()].flat().forEach((node) => node.remove());
  wanted.forEach((node, at) => node === old.childNodes[at] || old.insertBefore(node, old.childNodes[at] ?? null));
}

async function refresh() {
  isDue = true;
  if (isFetching) return;
  isFetching = true;
  while (isDue) {
    isDue = false;
    fetchedAt = Date.now();
    // The answer to a form has an address that cannot be fetched again, so each page names its own.
    const { here } = document.getElementById("top").dataset;
    const text = await fetch(here).then((response) => response.text()).catch(() => "");
    const page = new DOMParser().parseFromString(text, "text/html");
    const error = page.getElementById("error");
    // Undo, in another tab, has brought back what the page was about.
    if (isGone && text && !error) location.replace(here);
    // A region within another is redrawn with it, which uses up its fresh copy.
    for (const region of regions().filter((each) => !each.parentElement.closest("[data-live]"))) {
      const fresh = page.getElementById(region.id);
      if (fresh) morph(region, fresh);
      // What the page was about has been deleted, so its buttons go too.
      else if (error) {
        region.replaceWith(error);
        isGone = true;
      }
    }
    await new Promise((resolve) => setTimeout(resolve, MIN_GAP_MS));
  }
  isFetching = false;
}

// A browser allows six connections to a host, so tabs that are out of sight give theirs up.
function listen() {
  source?.close();
  if (document.hidden) return;
  source = new EventSource("/events");
  source.onmessage = ({ data }) => {
    const followed = ["subscribed", "overflow", ...regions().flatMap((region) => region.dataset.live.split(" "))];
    if (JSON.parse(data).some((kind) => followed.includes(kind))) refresh();
  };
  source.onerror = () => {
    Object.assign(document.getElementById("link-state"), { className: "link down", textContent: "artour is not running" });
  };
}

document.addEventListener("visibilitychange", listen);
listen();

// Progress and countdowns move with no event. A page marks them with data-ticking.
setInterval(() => {
  const isStale = document.querySelector("[data-ticking]") || Date.now() - fetchedAt > SLOW_CLOCK_MS;
  if (isStale && !document.hidden) refresh();
}, CLOCK_MS);

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  else rememberPlace(event.submitter ?? event.target);
});
returnToPlace();

// "Paused." is true only of its moment. An error, and an offer to undo, stay.
const said = document.querySelector("#said.good:not(:has(form))");
if (said) setTimeout(() => (said.style.visibility = "hidden"), MESSAGE_MS);

document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".menu")) menu.open &&= menu.contains(event.target);
  if (event.target.matches(".said .close")) {
    event.preventDefault();
    event.target.parentNode.remove();
  }
});

// The focus stays where a row was deleted, which may be many Tabs away from Undo.
document.addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
  if (isUndo && !event.target.matches(":read-write")) document.querySelector("#said form")?.requestSubmit();
});

document.addEventListener("change", ({ target }) => {
  for (const box of document.getElementsByName(target.dataset.ticks)) box.checked = target.checked;
  // "All" no longer holds once a box is cleared.
  for (const all of document.querySelectorAll("[data-ticks]")) {
    all.checked &&= [...document.getElementsByName(all.dataset.ticks)].every((box) => box.checked);
  }
});
