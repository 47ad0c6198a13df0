// The page's style rules, cut down to those that select something in the copy, at this width.

const PSEUDO_ELEMENT = /::[\w-]+(\([^()]*(\([^()]*\)[^()]*)*\))?/g;
// States that a reader can bring about without scripts. Rules for hovering and focus only tint, and are left out.
const REACHABLE_STATE = /:(checked|visited|target|open)(?![\w-])|\[open\]/g;
const UNSEEN = /^(transition|will-change|cursor|touch-action|user-select|-webkit-(tap|font-smoothing|user)|text-rendering|scroll-behavior|print-color|break-|orphans|widows)/;
const GENERIC_FAMILY = /serif|monospace|system-ui|cursive|fantasy|inherit|initial|unset|revert|var\(/;
const DECLARATION = /(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\((?:"(?:[^"\\]|\\.)*"|[^()"])*\)|[^;])+/g;

function compact(value) {
  return value.includes('"') ? value : value
    .replace(/rgb\((\d+), (\d+), (\d+)\)/g, (_, ...parts) => `#${parts.slice(0, 3).map((part) => (+part).toString(16).padStart(2, "0")).join("")}`)
    .replaceAll(", ", ",");
}

// `firstSelected` gives an element of the live page that the declarations apply to.
function declarationsOf(style, base, firstSelected) {
  const kept = [];
  for (const declaration of style.cssText.match(DECLARATION) ?? []) {
    const colon = declaration.indexOf(":");
    const name = declaration.slice(0, colon).trim();
    let value = declaration.slice(colon + 1).trim();
    if (!name || UNSEEN.test(name)) continue;
    if (/^(!important)?$/.test(value) && !name.startsWith("--")) {
      // The browser cannot write out a shorthand with a variable once a part of it has been set again.
      const element = firstSelected();
      if (!element) continue;
      value = getComputedStyle(element).getPropertyValue(name) + value;
    }
    if (name === "font-family" && !GENERIC_FAMILY.test(value)) value = value.replace(/( !important)?$/, ",sans-serif$1");
    const quoted = name.startsWith("--") ? value.replace(/url\(\s*'?([^"'()]+)'?\s*\)/g, 'url("$1")') : value;
    value = quoted.replace(URL_IN_CSS, (whole, reference) => {
      const address = reference.startsWith("#") ? reference : backgroundAt(reference.startsWith("data:") ? reference : absolute(reference, base));
      return address ? `url("${address}")` : "none";
    });
    const plain = name.startsWith("--") || value.includes("(") ? value : value.replace(/\b0px/g, (zero, at) => (value[at - 1] === "." || name.startsWith("flex") ? zero : "0"));
    kept.push(`${name}:${compact(plain).replace(" !important", "!important") || " "}`);
  }
  return kept;
}

function splitSelectors(list) {
  if (!/[(["\\]/.test(list)) return list.split(", ");
  const selectors = [""];
  let depth = 0;
  for (const [token] of list.matchAll(/\\.|"(?:[^"\\]|\\.)*"|[^]/g)) {
    depth += "([".includes(token) - ")]".includes(token);
    if (token === "," && !depth) selectors.push("");
    else selectors[selectors.length - 1] += token;
  }
  return selectors.map((selector) => selector.trim());
}

// The rules of one tree: the document's, or a shadow root's.
class Rules {
  constructor(live, copy) {
    this.live = live;
    this.copy = copy;
    this.classes = new Set([...copy.querySelectorAll("[class]")].flatMap((each) => [...each.classList]));
    this.verdicts = new Map();
    // The elements of the live page that a rule may give a ::before or an ::after.
    this.generating = [];
    this.unwritten = [];
    const sheets = [...live.styleSheets, ...live.adoptedStyleSheets];
    this.parts = sheets.filter((sheet) => !sheet.disabled && holds(sheet.media)).flatMap((sheet) => this.ofSheet(sheet, sheet.href));
  }

  // Writing a rule needs to know the pictures and icons that are shown, so it waits until all have been noted.
  later(part, write) {
    this.unwritten.push(() => Object.assign(part, write()));
    return [part];
  }

  writeOut() {
    for (const write of this.unwritten) write();
  }

  ofSheet(sheet, href, depth = 0) {
    const url = href ? afterRedirects(href) : document.baseURI;
    let rules;
    let imported = [];
    try {
      rules = sheet.cssRules;
    } catch {
      // It is another origin's, so its text is parsed again. A sheet that is made so takes no imports.
      const text = given.sheets[url] ?? "";
      const parsed = new CSSStyleSheet();
      parsed.replaceSync(text);
      rules = parsed.cssRules;
      const imports = depth < 5 ? [...text.matchAll(/@import\s*(?:url\(\s*)?["']?([^"')\s]+)["']?\s*\)?([^;]*);/g)] : [];
      const applying = imports.filter(([, , media]) => matchMedia(media.trim() || "all").matches);
      imported = applying.flatMap(([, reference]) => this.ofSheet(null, absolute(reference, url), depth + 1));
    }
    return [...imported, ...this.ofRules(rules, url)];
  }

  // Each part has a `head`, with `declarations` or `parts` or neither, and may be `neededBy` a name.
  ofRules(rules, base, isNested = false) {
    return [...rules].flatMap((rule) => {
      const inner = () => this.ofRules(rule.cssRules, base, isNested);
      if (rule instanceof CSSStyleRule) return this.ofStyleRule(rule, base, isNested);
      if (rule instanceof CSSMediaRule) return holds(rule.media) ? inner() : [];
      if (rule instanceof CSSSupportsRule) return CSS.supports(rule.conditionText) ? inner() : [];
      if (rule instanceof CSSImportRule) {
        const parts = holds(rule.media) ? this.ofSheet(rule.styleSheet, absolute(rule.href, base)) : [];
        return rule.layerName === null ? parts : [{ head: `@layer ${rule.layerName}`, parts }];
      }
      if (rule instanceof CSSFontFaceRule) return this.later({}, () => ({ text: fontFaceOf(rule, base) }));
      if (rule instanceof CSSKeyframesRule || rule instanceof CSSPropertyRule) {
        return [{ text: rule.cssText.replace(URL_IN_CSS, "none").replace(/\s+/g, " "), neededBy: rule.name }];
      }
      if (rule instanceof CSSLayerStatementRule || rule instanceof CSSCounterStyleRule) return [{ text: rule.cssText }];
      if (rule instanceof CSSNestedDeclarations) {
        return this.later({ head: "&", parts: [] }, () => ({ declarations: declarationsOf(rule.style, base, () => null) }));
      }
      const isGroup = rule instanceof CSSLayerBlockRule || rule instanceof CSSContainerRule || rule instanceof CSSScopeRule;
      return isGroup ? [{ head: rule.cssText.slice(0, rule.cssText.indexOf("{")).trim(), parts: inner() }] : [];
    });
  }

  ofStyleRule(rule, base, isNested) {
    // No script defines an element in the copy, which is to look as if one had.
    const selectors = splitSelectors(rule.selectorText.replaceAll(":defined", ":is(*)"));
    const kept = selectors.filter((selector) => (isNested ? !/:(hover|focus|active)/.test(selector) : this.selects(selector)));
    if (!kept.length) return [];
    const firstSelected = () => (isNested ? null : first(this.live, kept[0].replace(PSEUDO_ELEMENT, "")));
    if (rule.style.content) this.noteGenerating(isNested ? ["*"] : kept);
    const part = { head: kept.join(","), parts: this.ofRules(rule.cssRules, base, true) };
    return this.later(part, () => ({ declarations: declarationsOf(rule.style, base, firstSelected) }));
  }

  // Asking each element of a page for its generated content would take longer than all the rest of the copying.
  noteGenerating(selectors) {
    const list = selectors.join(",").replace(PSEUDO_ELEMENT, ":is(*)");
    const isLocal = !/:host|:scope|::slotted/.test(selectors.join());
    const found = [...this.copy.querySelectorAll(isLocal ? `:is(${list})` : "*"), ...(this.copy.host ? [this.copy.host] : [])];
    this.generating.push(found.map((copy) => originals.get(copy)).filter(Boolean));
  }

  selects(selector) {
    if (!this.verdicts.has(selector)) this.verdicts.set(selector, this.tries(selector));
    return this.verdicts.get(selector);
  }

  tries(selector) {
    if (/:host|::slotted|:scope/.test(selector)) return this.live !== document || selector.includes(":scope");
    const named = /[\\("]/.test(selector) || document.compatMode === "BackCompat" ? [] : selector.match(/(?<=\.)[\w-]+(?![^\x00-\x7f])\b(?![\w-])/g);
    if (named?.some((name) => !this.classes.has(name))) return false;
    if (/::(-webkit-(scrollbar|search|inner|outer|file|date|cal)|selection|view-transition|backdrop)/.test(selector)) return false;
    const element = selector.replace(PSEUDO_ELEMENT, ":is(*)");
    return [...new Set([element, element.replace(REACHABLE_STATE, ":is(*)")])].some((each) => first(this.copy, each));
  }
}

const holds = (media) => !media.mediaText || matchMedia(media.mediaText).matches;

function first(root, selector) {
  try {
    return root.querySelector(selector);
  } catch {
    return null;
  }
}

function fontFaceOf(rule, base) {
  const urls = [...rule.style.getPropertyValue("src").matchAll(URL_IN_CSS)].map(([, reference]) => absolute(reference, base).split("#")[0]);
  const source = fontAt(rule.style.getPropertyValue("font-family"), urls);
  const descriptors = ["font-family", "font-weight", "font-style"].filter((name) => rule.style.getPropertyValue(name));
  const declarations = descriptors.map((name) => `${name}:${rule.style.getPropertyValue(name)}`);
  return source && `@font-face{${declarations.join(";")};src:url(${source})}`;
}

// The variables and animations that the rules come to use, from any tree and from style attributes.
function namesInUse(allParts, inlineStyles) {
  const definitions = new Map();
  const used = new Set();
  const use = (text) => {
    for (const name of text.match(/[\w-]+/g) ?? []) {
      if (!used.has(name)) {
        used.add(name);
        pending.push(name);
      }
    }
  };
  const pending = [];
  const define = (name, text) => definitions.set(name, `${definitions.get(name) ?? ""} ${text}`);
  const visit = (part) => {
    if (part.neededBy) define(part.neededBy, part.text);
    if (part.head?.startsWith("@")) use(part.head);
    for (const declaration of part.declarations ?? []) {
      const colon = declaration.indexOf(":");
      if (declaration.startsWith("--")) define(declaration.slice(0, colon), declaration.slice(colon));
      else if (/^animation|var\(/.test(declaration)) use(declaration.slice(colon));
    }
    part.parts?.forEach(visit);
  };
  allParts.forEach(visit);
  inlineStyles.forEach(use);
  while (pending.length) use(definitions.get(pending.pop()) ?? "");
  return used;
}

function cssOf(parts, used) {
  const isUsed = (declaration) => !/^--[\w-]+:/.test(declaration) || used.has(declaration.slice(0, declaration.indexOf(":")));
  const texts = parts.map((part) => {
    if ("text" in part) return !part.neededBy || used.has(part.neededBy) ? part.text : "";
    const inside = [...(part.declarations ?? []).filter(isUsed), cssOf(part.parts, used)].filter(Boolean).join(";");
    // Even an empty layer takes its place in the order of layers.
    return inside || part.head.startsWith("@layer") ? `${part.head}{${inside}}` : "";
  });
  // Of two rules that are the same, only the later one counts.
  const last = new Map(texts.map((text, index) => [text, index]));
  return texts.filter((text, index) => last.get(text) === index || text.startsWith("@layer")).join("");
}
