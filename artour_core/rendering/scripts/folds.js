// Folds: what scripts would have shown on a click, such as menus, tabs and the answers to questions.
//
// Each stays in its place as a popover, without the site's styles. It opens from the control that opened it before,
// or else from a list at the end of the page.

const TOGGLES = "button, a, summary, label, h2, h3, h4, h5, dt, [role=button], [role=tab], [aria-expanded]";
const POINTING = ["aria-controls", "data-target", "data-bs-target", "popovertarget", "href", "for"];
const MAX_LABEL_CHARS = 80;

const folds = [];
const claimed = new Set();
let controlsById;

function controlPointingAt(id) {
  if (!controlsById) {
    controlsById = new Map();
    for (const control of document.querySelectorAll(`[${POINTING.slice(0, 4).join("],[")}],[href^='#']`)) {
      const target = POINTING.map((name) => attribute(control, name)).find(Boolean)?.replace(/^#/, "");
      if (!controlsById.has(target) && control.checkVisibility()) controlsById.set(target, control);
    }
  }
  return controlsById.get(id);
}

function toggleBefore(element) {
  let before = element.previousElementSibling;
  while (before && !before.checkVisibility()) before = before.previousElementSibling;
  if (!before) {
    const parent = element.parentElement;
    return parent?.childElementCount === 1 && !parent.innerText?.trim() ? toggleBefore(parent) : null;
  }
  if (textOf(before).length > 2 * MAX_LABEL_CHARS || before.matches(`${TYPED_IN}, :has(${TYPED_IN})`)) return null;
  const inner = before.querySelectorAll("button, a, [role=button]");
  if (inner.length === 1) return inner[0];
  return !inner.length && (before.matches(TOGGLES) || getComputedStyle(before).cursor === "pointer") ? before : null;
}

function controlOf(element) {
  const labelled = document.getElementById(attribute(element, "aria-labelledby"));
  const candidates = [
    attribute(element, "id") && controlPointingAt(attribute(element, "id")),
    labelled?.checkVisibility() && (labelled.querySelector("button") ?? labelled),
    element.localName !== "li" && toggleBefore(element),
  ];
  return candidates.find((control) => control && copies.has(control) && !claimed.has(control));
}

const linksIn = (copy) => [...copy.querySelectorAll("a[href]")].map((link) => attribute(link, "href"));
const leadsAway = (copy) => copy.matches("a[href]:not([href^='#'])");

// The hidden items of one list are one fold, unless each has a control of its own, as tabs do.
function joinListItems() {
  const firstByList = new Map();
  for (const { element, copy } of folds) {
    if (element.localName !== "li" || !copy.hasChildNodes() || (element.id && controlPointingAt(element.id))) continue;
    if (!firstByList.has(element.parentNode)) firstByList.set(element.parentNode, copy);
    const item = make("div");
    item.append(...copy.childNodes);
    firstByList.get(element.parentNode).append(item);
  }
}

// Decides which hidden parts are worth their bytes, and gives each a way to be opened.
function settleFolds(body) {
  const folded = new Set(folds.flatMap(({ copy }) => [...copy.querySelectorAll("a[href]")]));
  const reachable = new Set([...body.querySelectorAll("a[href]")].filter((link) => !folded.has(link)).map((link) => attribute(link, "href")));
  const unopened = [];
  joinListItems();
  for (const [number, { element, copy }] of folds.entries()) {
    const links = linksIn(copy);
    const text = squeezed(copy.textContent);
    const control = controlOf(element);
    const hasNews = links.some((link) => !reachable.has(link)) || copy.querySelector(`:is(${TYPED_IN}):enabled`);
    const isProse = !links.length && !copy.querySelector(CONTROLS) && text.length > 200;
    if (!text || !(hasNews || isProse || (control && !leadsAway(copies.get(control))))) {
      keepOnlyControls(copy);
      continue;
    }
    for (const link of links) reachable.add(link);
    if (!attribute(copy, "id")) copy.setAttribute("id", `fold-${number}`);
    copy.setAttribute("popover", "");
    const heading = copy.querySelector("h1, h2, h3, h4, legend");
    const label = [control && textOf(control), attribute(element, "aria-label"), heading?.textContent, text].map(squeezed).find(Boolean);
    const fold = { copy, label: [...label].slice(0, control ? MAX_LABEL_CHARS : 40).join(""), links: links.length };
    if (control) claimed.add(control);
    if (!given.isStyled) copy.setAttribute("title", control || heading ? fold.label : "");
    else if (control) openFrom(copies.get(control), copy);
    else unopened.push(fold);
  }
  if (unopened.length) listFolds(body, unopened);
}

// What a form would have sent from a part that nobody can see, it still sends.
function keepOnlyControls(copy) {
  const sent = copy.querySelectorAll(":is(input, select, textarea)[name]:enabled");
  copy.replaceChildren(...sent);
  copy.setAttribute("hidden", "");
  copy.setAttribute("data-artour-hidden", "");
  if (!given.isStyled && !sent.length) copy.remove();
}

function opener(fold, attributes = {}) {
  keptIds.add(attribute(fold, "id"));
  return make("button", { type: "button", popovertarget: attribute(fold, "id"), ...attributes });
}

function openFrom(control, fold) {
  if (control.localName === "button") {
    for (const { name, value } of opener(fold).attributes) control.setAttribute(name, value);
  } else if (leadsAway(control)) {
    // The link still leads to its page, and an arrow at its end opens the fold. It may have one already.
    const arrow = arrowOf(originals.get(control));
    control.append(opener(fold, { class: arrow ? "artour-arrow" : "artour-more", "aria-label": "More" }));
    if (arrow && !isOutOfFlow(arrow)) holdInPlace(control);
  } else {
    control.append(opener(fold, { class: "artour-over", "aria-label": "Open" }));
    holdInPlace(control);
  }
}

// The style of the mark at the end of a link, if it has one.
function arrowOf(link) {
  const marks = [...link.querySelectorAll("i, svg, span:empty")].slice(-1).filter((mark) => !mark.nextSibling?.textContent.trim());
  const styles = [...marks.map((mark) => getComputedStyle(mark)), getComputedStyle(link, "::after")];
  const isSmall = ({ width, content }) => (width === "auto" ? /^"\S"$/u.test(content) : parseFloat(width) > 0 && parseFloat(width) < 40);
  return styles.find((style) => style.content !== "none" && isSmall(style));
}

// Makes it the box that its opener is placed in.
function holdInPlace(control) {
  if (getComputedStyle(originals.get(control)).position === "static") addStyle(control, "position:relative");
}

function listFolds(body, unopened) {
  const isForMenus = (each) => /menu|nav|burger|drawer/i.test(`${namesOf(each)} ${attribute(each, "aria-label")}`);
  const burger = [...document.querySelectorAll("button, [role=button], label, a:not([href^=http], [href^='/'])")].find(
    (each) => copies.has(each) && !claimed.has(each) && each.checkVisibility() && isForMenus(each) && textOf(each).length < 20,
  );
  const largest = unopened.reduce((one, other) => (other.links > one.links ? other : one));
  if (burger && largest.links > 2 && !leadsAway(copies.get(burger))) openFrom(copies.get(burger), largest.copy);
  const list = make("artour-folds");
  list.append("Menus and folded parts of this page: ");
  for (const { copy, label } of unopened) list.appendChild(opener(copy)).append(label);
  body.append(list);
}
