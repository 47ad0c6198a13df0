// Makes the drawing that renderer.py describes. Its JSON is the value of this last script.

const OWN_STYLE = {
  "[data-artour-hidden]": "[data-artour-hidden]{display:none!important}",
  "[popover]": `[popover],[popover] *{all:revert!important}
[popover]:is(:popover-open,#${DEAD_END}:target,#${DEAD_END}:has(:target)){display:block!important;width:min(36em,86vw)!important;max-height:78vh!important;padding:1em!important;border:1px solid #888!important;border-radius:8px!important;box-shadow:0 0 0 100vmax #0006!important;background:#fff!important;color:#111!important;font:16px/1.6 system-ui,sans-serif!important;text-align:start!important;white-space:normal!important;visibility:visible!important;pointer-events:auto!important}
[popover] a{margin-inline-end:.4em!important}[popover] img{max-width:100%!important}`,
  [`#${DEAD_END}`]: `#${DEAD_END}{z-index:2147483647!important}
#${DEAD_END}:popover-open>:last-child,#${DEAD_END}>[id]:not(:target),#${DEAD_END}:has(:target)>:first-child{display:none!important}`,
  ".artour-over": "button.artour-over{all:unset!important;position:absolute!important;inset:0!important;cursor:pointer!important}",
  ".artour-more": `button.artour-more{all:unset!important;position:absolute!important;padding:0 .3em!important;cursor:pointer!important}.artour-more::after{content:"▾"}`,
  ".artour-arrow": "button.artour-arrow{all:unset!important;position:absolute!important;inset-block:0!important;inset-inline-end:0!important;width:min(28px,40%)!important;cursor:pointer!important}",
  // The picture is fetched once the animation that names it begins, and that is tied to the scrolling of the page.
  [`[style*="${FAR_PICTURE}"]`]: `@keyframes artour-near{0%,to{background-image:var(${FAR_PICTURE})}}
[style*="${FAR_PICTURE}"]{animation:artour-near forwards!important;animation-timeline:scroll(root)!important;animation-range:calc(var(--artour-top) - 250vh) 100%!important}
@supports not (animation-timeline:scroll()){[style*="${FAR_PICTURE}"]{background-image:var(${FAR_PICTURE})!important}}`,
  "artour-note,artour-folds": `artour-note,artour-folds{display:block;clear:both;grid-column:1/-1;flex:0 0 100%;box-sizing:border-box;max-width:100%;overflow:auto;padding:8px 12px;background:#eef3f9;color:#1b2430;font:14px/1.6 system-ui,sans-serif}
artour-note a,artour-folds button{all:revert!important}artour-folds{position:relative;padding-bottom:4em}artour-folds button{margin:2px!important}`,
  "a,input": ":focus-visible{outline:auto!important}",
};

function copyPage() {
  const live = document.documentElement;
  const style = getComputedStyle(live);
  const root = given.isStyled ? styledCopy(live, style, live.getBoundingClientRect()) : withAttributes(live, "html", (name) => MEANING.has(name));
  output.append(root);
  const head = root.appendChild(make("head"));
  head.append(make("meta", { charset: "utf-8" }));
  head.appendChild(make("title")).append(document.title);
  for (const name of ["viewport", "referrer", "robots"]) {
    const content = document.querySelector(`meta[name=${name} i]`)?.content;
    if (content) head.append(make("meta", { name, content }));
  }
  copyRefresh(head);
  // Without an icon of its own, the browser would ask the site for one.
  head.append(make("link", { rel: "icon", href: "data:," }));
  const place = { style, depth: 0, isBare: !given.isStyled, isFolded: false };
  const body = given.isStyled ? styledCopy(document.body, getComputedStyle(document.body), document.body.getBoundingClientRect()) : make("body");
  root.append(body);
  copyChildren(document.body, body, { ...place, style: getComputedStyle(document.body) });
  if (borrowedSymbols.size) {
    const holder = body.appendChild(output.createElementNS("http://www.w3.org/2000/svg", "svg"));
    holder.setAttribute("style", "display:none!important");
    holder.append(...borrowedSymbols.values());
  }
  settleFolds(body);
  return root;
}

function addStyles(root) {
  const trees = [[document, output], ...shadowRoots].map(([live, copy]) => new Rules(live, copy));
  for (const element of new Set(trees.flatMap((tree) => tree.generating.flat()))) noteGeneratedContent(element);
  for (const tree of trees) tree.writeOut();
  const elements = trees.flatMap((tree) => [...tree.copy.querySelectorAll("*")]);
  const inlineStyles = elements.flatMap((each) => [...attributesOf(each)].map(({ value }) => value).filter((value) => /var\(|animation/.test(value)));
  const used = namesInUse(trees.flatMap((tree) => tree.parts), inlineStyles);
  const sheets = trees.map((tree) => {
    const own = Object.entries(OWN_STYLE).filter(([selector]) => tree.copy.querySelector(selector));
    // In the first layer, an important declaration beats all others.
    const ours = own.length ? `@layer artour{${own.map(([, rules]) => rules).join("")}}` : "";
    return ours + cssOf(tree.parts, used);
  });
  dropUnusedNames(elements.filter((each) => !each.closest("head")), sheets.join(""));
  for (const [index, tree] of trees.entries()) {
    if (sheets[index]) (index ? tree.copy : root.firstChild).appendChild(make("style")).append(sheets[index]);
  }
}

function finishAnimations() {
  for (const animation of document.getAnimations()) {
    if (!Number.isFinite(animation.effect?.getComputedTiming().endTime) || !animation.playbackRate) continue;
    animation.finish();
    // No rule would bring about in the copy what a script's own animation has left.
    const isScripted = !(animation instanceof CSSAnimation || animation instanceof CSSTransition);
    const { target, pseudoElement } = animation.effect;
    if (isScripted && !pseudoElement && target?.style && target.checkVisibility()) animation.commitStyles();
  }
}

// A page that leads on after a pause, or asks its reader to wait, still does. One that only keeps itself fresh does not.
function copyRefresh(head) {
  const content = document.querySelector("meta[http-equiv=refresh i]")?.content ?? "";
  const [, seconds, reference] = /^\s*(\d+)[\d.]*\s*[;,]?\s*(?:url\s*=\s*)?["']?([^"']*)/i.exec(content) ?? [];
  const url = reference ? absolute(reference) : given.url;
  if (!seconds || !/^https?:/.test(url) || (url === given.url && seconds > MAX_WAIT_S)) return;
  head.append(make("meta", { "http-equiv": "refresh", content: `${seconds};url=${url}` }));
}
const MAX_WAIT_S = 30;

function draw() {
  if (document.body?.localName !== "body") return { html: "" };
  finishAnimations();
  const root = copyPage();
  tryForms();
  explainForms();
  if (given.isStyled) {
    explainDeadEnds(root.lastChild);
    addStyles(root);
  }
  const { publicId, systemId } = document.doctype ?? {};
  const identifiers = publicId ? ` PUBLIC "${publicId}"${systemId ? ` "${systemId}"` : ""}` : "";
  const doctype = document.doctype ? `<!DOCTYPE html${identifiers}>` : "";
  return { html: doctype + htmlOf(root), pictures: [...pictures.values()], fonts, shown_chars: drawnChars };
}

JSON.stringify(draw(), (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
