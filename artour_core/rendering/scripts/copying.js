// Copies the live page into a document that is never shown, leaving out all that only scripts have use for.
//
// A styled copy keeps what the page's style rules select by. A bare one, for folds and for text, keeps only meaning.

const MEANINGFUL = new Set(
  `a abbr article aside b blockquote br button caption code datalist dd del details dl dt em fieldset figcaption figure
  footer form h1 h2 h3 h4 h5 h6 header hr i img input ins kbd label legend li main nav ol optgroup option p pre q s samp
  select strong sub summary sup table tbody td textarea tfoot th thead tr ul`.split(/\s+/),
);
const MEANING = new Set(
  `id href alt colspan rowspan start open lang dir role aria-label name type value action method enctype accept-charset
  for form placeholder required disabled readonly multiple checked selected min max step minlength maxlength pattern
  accept list label formaction formmethod formenctype formnovalidate novalidate download`.split(/\s+/),
);
const FOR_SCRIPTS = /^(on|aria-(?!label$)|data-|js|ng-|_ng|item|x-|v-|[@:])/;
const OF_NO_USE = new Set(
  `srcset sizes loading decoding fetchpriority crossorigin integrity nonce ping tabindex contenteditable draggable
  spellcheck autofocus autoplay inert is popover popovertarget focusable accesskey xmlns xmlns:xlink version typeof
  about property resource hreflang srcdoc usemap`.split(/\s+/),
);
const MAX_DEPTH = 400;
const UNSTYLED = "all:revert!important";

const output = document.cloneNode(false);
const copies = new Map();
const originals = new Map();
const keptIds = new Set();
const make = (name, attributes = {}) => {
  const element = output.createElementNS(HTML, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
};

function addStyle(copy, declarations) {
  copy.setAttribute("style", [attribute(copy, "style"), declarations].filter(Boolean).join(";"));
}

// The shortest way for the page to write a URL. It has no <base>.
function shortened(url) {
  const page = new URL(given.url);
  if (url.startsWith(`${page.href}#`)) return url.slice(page.href.length);
  if (url.startsWith(`${page.origin}/`) && url[page.origin.length + 1] !== "/") return url.slice(page.origin.length);
  return url.startsWith(`${page.protocol}//`) ? url.slice(page.protocol.length) : url;
}

function copyChildren(parent, into, place) {
  const flattens = place.isBare && parent.localName === "slot" && parent.assignedNodes().length;
  for (const node of flattens ? parent.assignedNodes() : childrenOf(parent)) {
    if (node.nodeType === Node.TEXT_NODE) copyText(node, into, place);
    else if (node.nodeType === Node.ELEMENT_NODE && place.depth < MAX_DEPTH) copyElement(node, into, place);
  }
}

function copyText(node, into, { style, isBare, isFolded }) {
  const keepsSpaces = style.whiteSpaceCollapse !== "collapse";
  const text = keepsSpaces ? node.data : node.data.replace(/[ \t\n\r\f]+/g, " ");
  if (text.trim() && !isBare) noteIcons(text, style, false);
  if (isBare && (PRIVATE_USE.test(text) || /^"?material (icons|symbols)/i.test(style.fontFamily)) && !text.trim().includes(" ")) return;
  if (!isFolded) drawnChars += text.trim().length;
  if (text !== " " || into.lastChild?.data?.at(-1) !== " ") into.append(text);
}
let drawnChars = 0;

function copyElement(element, into, outer) {
  if (NEVER_SHOWN.has(element.localName) && !(element.localName === "title" && element.namespaceURI !== HTML)) {
    // An empty one stays, for the sake of the rules that count their way to its siblings.
    const isCounted = !outer.isBare && element.nextElementSibling && element.parentElement?.matches("div, section, main, article");
    if (isCounted) into.append(make(element.localName === "style" ? "style" : "link"));
    return;
  }
  if (element.matches("picture > source")) return;
  if (element.localName === "option" && !element.childElementCount) return copyPlainOption(element, into);
  const style = getComputedStyle(element);
  const box = element.getBoundingClientRect();
  const place = { ...outer, style, depth: outer.depth + 1 };
  if (element.namespaceURI !== HTML) return copyGraphic(element, into, place, box);
  const isControl = element.matches("input, select, textarea, option, optgroup, datalist") || hasControlsElsewhere(element);
  if (!outer.isFolded && !isControl && element !== document.body) {
    if (isHidden(element, style, box) || isOverlay(element, style, box)) return copyFold(element, into, place);
  }
  if (element.matches(NEEDING_SCRIPTS)) return outer.isFolded || copyStandIn(element, into, place, box);
  const copy = place.isBare ? bareCopy(element, style) : styledCopy(element, style, box);
  if (copy && !adjust(element, copy, box)) return;
  if (copy) into.append(copy);
  if (element.localName === "textarea") return;
  if (element.shadowRoot && !place.isBare) {
    const root = copy.attachShadow({ mode: "open" });
    shadowRoots.push([element.shadowRoot, root]);
    copyChildren(element.shadowRoot, root, place);
  }
  const isSpaced = !copy && style.display !== "inline";
  if (isSpaced) into.append(" ");
  copyChildren((place.isBare && element.shadowRoot) || element, copy ?? into, place);
  if (isSpaced) into.append(" ");
}
const shadowRoots = [];

// A list can have thousands, and how each looks is of no account.
function copyPlainOption(option, into) {
  const copy = withAttributes(option, "option", (name) => MEANING.has(name) || name === "hidden");
  if (!copyOption(option, copy)) return;
  copy.textContent = option.text;
  into.append(copy);
}

function withAttributes(element, name, isWanted) {
  const copy = output.createElementNS(element.namespaceURI, /^[a-z][\w.-]*$/i.test(name) ? name : "span");
  for (const { name, value } of attributesOf(element)) {
    if (/^[a-z_][\w:.-]*$/i.test(name) && !name.startsWith("on") && isWanted(name)) copy.setAttribute(name, value);
  }
  copies.set(element, copy);
  originals.set(copy, element);
  return copy;
}

// Null for an element that only wraps words in a line.
function bareCopy(element, style) {
  const isMeaningful = MEANINGFUL.has(element.localName);
  const isInLine = /^(inline|contents|ruby)/.test(style.display);
  const name = isMeaningful ? element.localName : isInLine ? "span" : "div";
  if (name === "span" && !element.hasAttribute("id")) return null;
  const copy = withAttributes(element, name, (each) => MEANING.has(each));
  if (!given.isStyled) copy.setAttribute("class", attribute(element, "class") ?? "");
  if (isMeaningful && style.display !== "inline" && element.matches("a, b, i, em, strong, label")) copy.append(" ");
  return copy;
}

function styledCopy(element, style, box) {
  const isSwapped = element.localName === "dialog" || element.localName === "plaintext" || element.localName === "xmp";
  const copy = withAttributes(element, isSwapped ? "div" : element.localName, (each) => !OF_NO_USE.has(each));
  noteBackgrounds(style, box);
  if (copy.hasAttribute("style")) copy.setAttribute("style", declarationsOf(element.style, document.baseURI, () => element).join(";"));
  if (copy.hasAttribute("background")) copy.setAttribute("background", backgroundAt(absolute(attribute(element, "background"))));
  if (hasFarPicture(style, box)) addStyle(copy, farPictureStyle(style, box));
  if (isSeeThroughBar(element, style, box)) addStyle(copy, "position:absolute!important");
  if (awaitsItsEntrance(element, style)) addStyle(copy, "opacity:1!important;visibility:visible!important;transform:none!important");
  if (isBlurredOver(element, style, box)) addStyle(copy, "filter:none!important;pointer-events:auto!important");
  if (element === document.body || element === document.documentElement) unlock(copy, style);
  else if (cutsOffText(element, style)) addStyle(copy, "overflow:auto!important;scrollbar-width:none");
  // A script has put a look-alike in its place, which is dead now.
  const isReplaced = element.matches("select, textarea") && box.width < 3 && element.parentElement?.checkVisibility();
  if (isReplaced && isPlain(element.form) && element.nextElementSibling?.checkVisibility()) addStyle(copy, UNSTYLED);
  return copy;
}

// An overlay often stops the page under it from scrolling, or from being clicked.
function unlock(copy, style) {
  if (style.pointerEvents === "none") addStyle(copy, "pointer-events:auto!important");
  const isLong = document.body.scrollHeight > 1.2 * innerHeight;
  if (isLong && style.overflowY === "hidden") addStyle(copy, "overflow:visible!important");
  if (isLong && style.position === "fixed") addStyle(copy, "position:static!important");
  if (style.display === "none") addStyle(copy, "display:block!important");
}

// Makes the copy work without scripts. False if it is to be left out.
function adjust(element, copy, box) {
  if (element.matches("a[href], area[href]")) copyLink(element, copy);
  else if (element.localName === "img") return copyImage(element, copy, box) || (box.width >= 3 && given.isStyled && !copy.removeAttribute("src"));
  else if (element.localName === "object") copy.setAttribute("data", absolute(attribute(element, "data")));
  else if (element.localName === "form") copyForm(element, copy);
  else if (element.localName === "option") return copyOption(element, copy);
  else if (element.matches(CONTROLS)) return copyControl(element, copy);
  return true;
}

function copyLink(link, copy) {
  const reference = attribute(link, "href").trim();
  const url = reference.startsWith("#") && !document.querySelector("base[href]") ? given.url + reference : absolute(reference);
  if (!url || /^(javascript|data|blob|vbscript):/.test(url)) copy.setAttribute("href", "#!");
  else copy.setAttribute("href", shortened(url));
  copy.removeAttribute("target");
  // A package's crawler reads the copy too.
  const relations = attribute(link, "rel")?.match(/noreferrer|nofollow/gi);
  if (relations) copy.setAttribute("rel", relations.join(" "));
  else copy.removeAttribute("rel");
  const title = attribute(link, "title");
  if (title && textOf(link)) copy.removeAttribute("title");
  else if (title && !given.isStyled) copy.setAttribute("aria-label", title);
}

function copyFold(element, into, place) {
  // The element itself stays, for the sake of the rules that count their way to its siblings.
  const canHoldAnything = !element.matches("a, button, img, form, label, iframe, video, audio, canvas, embed, object, dialog, br, hr");
  const copy = withAttributes(element, canHoldAnything ? element.localName : "span", (name) => name === "id" || name === "slot");
  into.append(copy);
  const inner = { ...place, isBare: true, isFolded: true };
  if (!isConsent(element) && !element.matches(NEEDING_SCRIPTS)) {
    if (canHoldAnything) copyChildren(element.shadowRoot ?? element, copy, inner);
    else {
      copy.removeAttribute("id");
      copyElement(element, copy, inner);
    }
  }
  folds.push({ element, copy });
}

const spriteSheets = new Map();
const borrowedSymbols = new Map();

// A page shows a few icons of a file that holds hundreds. Those that depend on nothing else in it come with the page.
function withSymbolAtHand(url) {
  const [file, id] = url.split("#");
  const text = given.sprites[afterRedirects(file)];
  if (!id || !text) return url;
  if (!borrowedSymbols.has(url)) {
    if (!spriteSheets.has(file)) spriteSheets.set(file, parsedSvg(text));
    const symbol = spriteSheets.get(file)?.getElementById(decoded(id));
    if (symbol?.localName !== "symbol" || /url\(|href=|class=|<text|<svg/.test(symbol.innerHTML)) return url;
    const copy = shapesOf(symbol);
    copy.setAttribute("id", `artour-symbol-${borrowedSymbols.size}`);
    borrowedSymbols.set(url, copy);
  }
  return `#${borrowedSymbols.get(url).id}`;
}

// Null where the page's policy forbids parsing a string.
function parsedSvg(text) {
  try {
    return new DOMParser().parseFromString(text, "image/svg+xml");
  } catch {
    return null;
  }
}

function shapesOf(element) {
  const copy = withAttributes(element, element.localName, (name) => !OF_NO_USE.has(name));
  copy.append(...[...element.querySelectorAll(":scope > :is(g, path, circle, ellipse, line, polygon, polyline, rect)")].map(shapesOf));
  return copy;
}

// Inline SVG and MathML. A symbol that nothing uses is taken out when the whole page has been copied.
function copyGraphic(element, into, place, box) {
  const isMath = element.namespaceURI.endsWith("MathML");
  if (place.isBare) {
    if (isMath) into.append(attribute(element, "alttext") ?? element.textContent);
    return;
  }
  if (element.matches("animate, set, animateTransform, animateMotion, metadata, desc")) return;
  if (element.localName === "svg" && place.style.display === "none" && !element.querySelector("[id]")) return;
  const copy = withAttributes(element, element.localName, (name) => !OF_NO_USE.has(name));
  for (const name of ["href", "xlink:href"].filter((each) => copy.hasAttribute(each))) {
    const reference = attribute(copy, name);
    copy.removeAttribute(name);
    const url = reference.startsWith("#") ? reference : withSymbolAtHand(absolute(reference));
    if (/^(#|https?:|data:image)/.test(url)) copy.setAttribute("href", shortened(url));
  }
  if (element.localName === "path" && box.width && element.ownerSVGElement?.viewBox.baseVal?.width >= 16) {
    copy.setAttribute("d", (attribute(element, "d") ?? "").replace(/(\.\d\d)\d+/g, "$1"));
  }
  into.append(copy);
  copyChildren(element, copy, place);
}
