// What an element of the live page looks like to a reader. Nothing here changes the page.
//
// This is the first of the scripts that make a drawing. They are joined into one block, which starts with `given`
// (see tab.py) and whose value is that of drawing.js.

const HTML = "http://www.w3.org/1999/xhtml";
const NEVER_SHOWN = new Set(
  "script noscript style link meta base title template head param track noembed noframes".split(" "),
);
const CONSENT_WORDS = /cookie|consent|gdpr|rgpd|dsgvo|privacy (choices|settings|preferences)|datenschutz/i;
const PRESSABLE = "button, a, [role=button], input[type=button], input[type=submit]";

// A form's fields hide those of its properties that have the same names, so these go by the prototypes.
const attribute = (element, name) => Element.prototype.getAttribute.call(element, name);
const getter = (type, name) => {
  const read = Object.getOwnPropertyDescriptor(type.prototype, name).get;
  return (node) => read.call(node);
};
const childrenOf = getter(Node, "childNodes");
const attributesOf = getter(Element, "attributes");

const squeezed = (text) => (text ?? "").replace(/\s+/g, " ").trim();
const namesOf = (element) => `${attribute(element, "id") ?? ""} ${attribute(element, "class") ?? ""}`;
const isOutOfFlow = (style) => style.position === "fixed" || style.position === "absolute";

function textOf(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  let text = element.shadowRoot ? textOf(element.shadowRoot) : "";
  while (walker.nextNode()) {
    if (!NEVER_SHOWN.has(walker.currentNode.parentNode.localName)) text += ` ${walker.currentNode.data}`;
  }
  return squeezed(text);
}

function isOnFirstScreen(box) {
  return box.width > 0 && box.top < innerHeight && box.bottom > 0 && box.left < innerWidth && box.right > 0;
}

// Whether nothing of it can be seen. Text that is hidden for the sake of screen readers does not count.
function isHidden(element, style, box) {
  if (style.display === "none" || style.contentVisibility === "hidden") return true;
  if (style.display === "contents" || element.namespaceURI !== HTML) return false;
  if (element.matches("input, select, textarea, option, optgroup, br, img")) return false;
  const isCollapsed =
    (box.height < 3 && box.width >= 3 && style.overflowY !== "visible") ||
    (box.width < 3 && box.height >= 3 && style.overflowX !== "visible");
  if (isCollapsed) return element.scrollHeight > 8 && textOf(element) !== "";
  if (!isOutOfFlow(style) || isTheHeadline(element)) return false;
  if (style.visibility !== "visible" || style.opacity === "0") return !element.querySelector("input[type=file]");
  const isAside = box.right <= 0 || box.left >= innerWidth || box.bottom <= 0;
  return (isAside || box.width * box.height < 4) && element.querySelectorAll("a[href]").length > 1;
}

const isTheHeadline = (element) => element.localName === "h1" && document.querySelectorAll("h1").length === 1;

// Whether it waits for a script to fade it in. Outside the flow of the page, that could be a slide or a menu.
function awaitsItsEntrance(element, style) {
  if ((isOutOfFlow(style) && !isTheHeadline(element)) || element.matches("input, select, textarea")) return false;
  const isAnimated = /anim|wow|invisible|reveal|fade/i.test(namesOf(element));
  const isWholePage = element === document.body || element === document.documentElement;
  return style.opacity === "0" || (style.visibility === "hidden" && (isAnimated || isWholePage));
}

// Whether it is a part of the page that has been blurred until a dialog is answered.
function isBlurredOver(element, style, box) {
  return style.filter.includes("blur") && box.width > 0.9 * innerWidth && textOf(element) !== "";
}

// Whether it cuts off text that a script would have slid or unfolded into view.
function cutsOffText(element, style) {
  const isWider = style.overflowX === "hidden" && element.scrollWidth > 1.8 * element.clientWidth;
  const isTaller = style.overflowY === "hidden" && element.scrollHeight > element.clientHeight + 60;
  return (isWider || isTaller) && element.clientHeight > 40 && element.textContent.length > 100;
}

// Whether it is a bar at the top that a script would have given a background, as the page scrolled under it.
function isSeeThroughBar(element, style, box) {
  if (style.position !== "fixed" || box.top > 60 || box.width < 0.9 * innerWidth || box.height > 0.3 * innerHeight) return false;
  const isClear = (looks) => /^rgba.*, 0\)$/.test(looks.backgroundColor) && looks.backgroundImage === "none" && looks.backdropFilter === "none";
  const wide = [element, ...element.querySelectorAll("*")].filter((each) => each.offsetWidth >= 0.9 * box.width && each.offsetHeight >= 0.4 * box.height);
  return document.scrollingElement?.scrollHeight > 1.5 * innerHeight && wide.every((each) => isClear(getComputedStyle(each)));
}

let shownChars;

// Whether it lies over the page, where without scripts it would stay for good.
function isOverlay(element, style, box) {
  const isDialog = element.matches("dialog[open], [role=dialog], [role=alertdialog], [aria-modal=true]");
  const isNamedForConsent = /cookie|consent|gdpr/i.test(namesOf(element));
  const isPinned = style.position === "fixed" || (style.position === "sticky" && style.bottom !== "auto");
  if (!isPinned && !(isDialog && isOutOfFlow(style)) && !isNamedForConsent) return false;
  if (element === document.body || element === document.documentElement) return false;
  if (isConsent(element)) return true;
  if (!isPinned && !isDialog) return false;
  // An application's own frame is often fixed, and so is a picture behind the page.
  shownChars ??= document.body.innerText.length;
  const chars = element.innerText?.length ?? 0;
  if (element.querySelector("main, [role=main]") || chars > 0.6 * shownChars) return false;
  if (isDialog) return true;
  if (box.width * box.height > 0.6 * innerWidth * innerHeight) {
    // What lies under a dialog's veil is often made inert, and then is not found at any point.
    if (!chars && style.zIndex > 0 && (/^rgba.*\.\d+\)$/.test(style.backgroundColor) || style.backdropFilter !== "none")) return true;
    const topmost = element.getRootNode().elementsFromPoint(innerWidth / 2, innerHeight / 2);
    return topmost.slice(0, topmost.indexOf(element) + 1).some((each) => element.contains(each)) &&
      topmost.slice(topmost.indexOf(element) + 1).some((each) => !each.contains(element));
  }
  // Bars at the top and at the sides are the site's navigation. The rest are chat bubbles, offers and the like.
  return box.top > 0.3 * innerHeight && !element.matches("nav, :has(nav)");
}

function isConsent(element) {
  if (element.matches("a, :has(h1, main, article, nav, [role=main])")) return false;
  const text = textOf(element);
  const choices = [...(element.shadowRoot ?? element).querySelectorAll(PRESSABLE)].map(textOf).join(" ");
  const asks = /accept|agree|allow|reject|decline|got it|\bok|akzept|zustimm|acept|accett|aceit|同意/i;
  const isPinned = getComputedStyle(element).position === "fixed";
  const isShort = text.length < 1500;
  return CONSENT_WORDS.test(text) && (asks.test(choices) ? isPinned || isShort : isPinned && isShort && choices !== "" && element.getBoundingClientRect().top > 0);
}
