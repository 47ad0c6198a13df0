// Writes the copy out as HTML that parses back into the same tree.

const VOID = new Set("area base br col embed hr img input link meta source track wbr".split(" "));
// Scripts can put these inside a paragraph, where a parser would end the paragraph instead.
const ENDING_A_PARAGRAPH = new Set(
  `address article aside blockquote center details div dl dd dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6
  header hgroup hr li main menu nav ol p pre search section summary table ul`.split(/\s+/),
);
const STARTING_AFRESH = new Set("button caption object table td th".split(" "));
const REFERRING = ["for", "form", "list", "popovertarget", "headers"];

const escapedText = (text) => text.replace(/&(?=[#\w])/g, "&amp;").replaceAll("<", "&lt;").replaceAll("\r", "&#13;");

function attributesText(element) {
  let text = "";
  for (const { name, value } of attributesOf(element)) {
    const escaped = value.replace(/&(?=#|\w+(?![\w=]))/g, "&amp;").replaceAll('"', "&quot;").replaceAll("\r", "&#13;");
    text += value ? ` ${name}="${escaped}"` : ` ${name}`;
  }
  return text;
}

function htmlOf(node, open = {}) {
  if (node.nodeType === Node.TEXT_NODE) return escapedText(node.data);
  const name = node.localName;
  const isHtml = node.namespaceURI === HTML;
  if (isHtml && ((open.p && ENDING_A_PARAGRAPH.has(name)) || (open.a && name === "a"))) {
    // A parser starts afresh inside this element, which no browser gives any other meaning today.
    return `<applet style="display:contents">${htmlOf(node)}</applet>`;
  }
  const start = `<${name}${attributesText(node)}>`;
  if (isHtml && VOID.has(name)) return start;
  if (name === "style") return `${start}${node.textContent.replaceAll("</", "<\\/")}</style>`;
  const inner = STARTING_AFRESH.has(name) ? {} : { p: open.p || name === "p", a: open.a || name === "a" };
  const contentOf = (parent) => [...childrenOf(parent)].map((child) => htmlOf(child, inner)).join("");
  const shadow = node.shadowRoot ? `<template shadowrootmode="open">${contentOf(node.shadowRoot)}</template>` : "";
  // A parser drops a line end that comes straight after these tags.
  const content = contentOf(node).replace(/^\n/, name === "pre" || name === "textarea" ? "\n\n" : "\n");
  return `${start}${shadow}${content}</${name}>`;
}

// The ids that something in the copy leads to.
function idsInUse(elements, css) {
  const ids = new Set(keptIds);
  for (const [, id] of css.matchAll(/url\("?#([^")]+)/g)) ids.add(id);
  for (const element of elements) {
    for (const { name, value } of attributesOf(element)) {
      if (REFERRING.includes(name)) value.split(" ").forEach((id) => ids.add(id));
      else if (name === "href" && value.startsWith("#")) ids.add(value.slice(1)).add(decoded(value.slice(1)));
      else if (value.includes("url(")) ids.add(/url\(["']?#([^"')]+)/.exec(value)?.[1]);
    }
  }
  return ids;
}

function decoded(fragment) {
  try {
    return decodeURIComponent(fragment);
  } catch {
    return fragment;
  }
}

// Takes away the classes, ids and attributes that no rule selects by and nothing leads to.
function dropUnusedNames(elements, css) {
  const unescaped = (name) => name.replace(/\\([\da-f]{1,6}) ?|\\(.)/gi, (_, hex, char) => char ?? String.fromCodePoint(parseInt(hex, 16)));
  const after = (sign) => {
    const names = css.matchAll(new RegExp(`${sign}((?:\\\\[\\da-f]{1,6} ?|\\\\.|[\\w-]|[^\\x00-\\x7f])+)`, "gi"));
    return new Set([...names].map(([, name]) => unescaped(name).toLowerCase()));
  };
  const [classes, selectedIds, attributes] = [after("\\."), after("#"), after("(?:\\[|attr\\()")];
  const partsOf = (name) => [...css.matchAll(new RegExp(`\\[${name}[~|^$*]?="([^"]*)"`, "g"))].map(([, part]) => part.trim());
  const [classParts, idParts] = [partsOf("class"), partsOf("id")];
  const ids = idsInUse(elements, css);
  for (const element of elements) {
    const id = attribute(element, "id");
    if (element.localName === "symbol" && !ids.has(id)) element.remove();
    // Other pages may link to a heading, a section or a term.
    const isLandmark = element.matches("h1, h2, h3, h4, h5, h6, section, dt, :is(h1, h2, h3, h4, h5, h6) > *");
    const isSelected = id && (selectedIds.has(id.toLowerCase()) || idParts.some((part) => id.includes(part)));
    if (!ids.has(id) && !isLandmark && !isSelected) element.removeAttribute("id");
    const isKept = (name) => classes.has(name.toLowerCase()) || classParts.some((part) => name.includes(part) || part.includes(name));
    const kept = [...element.classList].filter(isKept).join(" ");
    if (kept || (attributes.has("class") && /\[class\]/.test(css) && element.hasAttribute("class"))) element.setAttribute("class", kept);
    else element.removeAttribute("class");
    for (const { name, value } of [...attributesOf(element)]) {
      const isKnown = element.namespaceURI !== HTML || name in element || MEANING.has(name) || PRESENTING.has(name);
      const isIdle = FOR_SCRIPTS.test(name) || !isKnown || (name === "style" && !value) || (name === "role" && !LANDMARKS.test(value));
      if (isIdle && !attributes.has(name)) element.removeAttribute(name);
    }
  }
}
const PRESENTING = new Set("class http-equiv popovertarget referrerpolicy bgcolor background valign cellpadding cellspacing nowrap inputmode datetime".split(" "));
const LANDMARKS = /^(main|navigation|search|img|presentation)$/;
