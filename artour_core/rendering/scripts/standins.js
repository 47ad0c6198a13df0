// What takes the place of the parts that cannot work without scripts. Each leads to the full page.

const NEEDING_SCRIPTS = "iframe, canvas, embed, object:not([data$='.svg']), video, audio";
const MAX_CANVASES = 12;
const MAX_CANVAS_PIXELS = 4e6;
const DEAD_END = "artour-scripts";

// A frame, a map or a player leaves its room, with a way to get at it.
function copyStandIn(element, into, place, box) {
  const source = element.currentSrc || absolute(attribute(element, "src") || attribute(element, "data") || "about:");
  const hasSource = /^https?:/.test(source);
  const isSound = element.localName === "audio";
  if ((box.width < 100 || box.height < 60) && !(isSound && hasSource)) return;
  if (element.localName === "canvas" && !place.isBare && copyCanvas(element, into, place, box)) return;
  if (element.matches("video:not([controls]):is([autoplay], [loop], [muted])") && !place.isBare) return copyMovingPicture(element, into, place, box);
  const copy = make("artour-note", { class: place.isBare ? "" : (attribute(element, "class") ?? "") });
  const isBackdrop = isOutOfFlow(place.style) && element.matches("canvas, video:not([controls])");
  if (isBackdrop || (element.localName === "iframe" && !hasSource && box.height < 300)) copy.setAttribute("style", "visibility:hidden");
  else if (hasSource) {
    const what = element.matches("video, audio") ? "a recording" : "a frame";
    const link = make("a", { href: shortened(source) });
    link.append(squeezed(attribute(element, "title")) || "Open it");
    copy.append(`Here is ${what}: `, link, ". Or ", fullPageLink("open the full page"), ".");
  } else copy.append("This part needs scripts. ", fullPageLink("Open the full page"), " to use it.");
  if (!place.isBare) {
    const { left, top, transform, zIndex } = place.style;
    const position = isOutOfFlow(place.style) ? `position:absolute;left:${left};top:${top};transform:${transform};z-index:${zIndex};` : "";
    addStyle(copy, `${position}display:inline-block;flex:initial;width:${Math.round(box.width)}px;height:${Math.round(box.height)}px`);
  }
  if (!place.isBare || copy.hasChildNodes()) into.append(copy);
}

// A film that plays by itself is an ornament, and the words over it are usually white. Its poster or a dark ground stays.
function copyMovingPicture(video, into, { style }, box) {
  const copy = withAttributes(video, "video", (name) => name === "class" || name === "id");
  const [width, height] = [box.width, box.height].map(Math.round);
  const inline = declarationsOf(video.style, document.baseURI, () => video);
  addStyle(copy, [...inline, `background:#444;width:${style.width};height:${style.height};opacity:${+style.opacity || 1}`].join(";"));
  if (isOnFirstScreen(box) && /^https?:/.test(video.poster)) copy.setAttribute("poster", notePicture(video.poster, width, height, true, false));
  into.append(copy);
}

// A chart is worth seeing though it no longer answers. False for a canvas that is blank, or is the page's wallpaper.
function copyCanvas(canvas, into, { style }, box) {
  const isWallpaper = isOutOfFlow(style) && box.width > 0.9 * innerWidth && box.height > 0.5 * innerHeight;
  const url = !isWallpaper && drawnCanvases < MAX_CANVASES && canvas.width * canvas.height <= MAX_CANVAS_PIXELS && pictureOn(canvas);
  if (!url) return false;
  drawnCanvases++;
  const size = `width:${Math.round(box.width)}px;height:${Math.round(box.height)}px;max-width:100%`;
  const place = isOutOfFlow(style) ? `position:absolute;left:${style.left};top:${style.top}` : `display:${style.display}`;
  const link = make("a", { href: `#${DEAD_END}`, style: "display:contents" });
  const src = notePicture(url, box.width, box.height, isOnFirstScreen(box), false);
  link.append(make("img", { src, alt: attribute(canvas, "aria-label") ?? textOf(canvas), style: `${place};${size}` }));
  into.append(link);
  return true;
}
let drawnCanvases = 0;

function pictureOn(canvas) {
  try {
    const blank = Object.assign(document.createElement("canvas"), { width: canvas.width, height: canvas.height });
    const url = canvas.toDataURL();
    return url === blank.toDataURL() ? "" : url;
  } catch {
    // It holds another origin's pixels, which the page may not read.
    return "";
  }
}

// A button or a link that only a script answered, and that opens no fold, says so when it is pressed.
function explainDeadEnds(body) {
  const isIdle = (copy) => {
    const control = originals.get(copy);
    return control?.checkVisibility() && !claimed.has(control) && !copy.matches(":has(button), :is(a[href], summary) *");
  };
  const leadsToTheTop = (link) => /\btop\b/i.test(`${namesOf(originals.get(link))} ${link.textContent}`);
  const links = [...body.querySelectorAll("a[href='#'], a[href='#!']")].filter((link) => isIdle(link) && !leadsToTheTop(link));
  const buttons = [...body.querySelectorAll(":is(button, input[type=button]):enabled:not([popovertarget])")].filter(
    (button) => isIdle(button) && (button.type === "button" || !originals.get(button).form),
  );
  for (const likeness of body.querySelectorAll(":is(div, span, a:not([href]))[role=button]:not(label *, button *, :has(a[href], input, label))")) {
    if (!isIdle(likeness)) continue;
    buttons.push(likeness.appendChild(make("button", { type: "button", class: "artour-over", "aria-label": "Press" })));
    holdInPlace(likeness);
  }
  for (const link of links) link.setAttribute("href", `#${DEAD_END}`);
  for (const button of buttons) button.setAttribute("popovertarget", DEAD_END);
  const routes = new Set([...body.querySelectorAll("a[href^='#/'], a[href^='#!/']")].map((link) => attribute(link, "href")));
  if (!links.length && !buttons.length && !drawnCanvases && !routes.size) return;
  const note = body.appendChild(make("artour-note", { id: DEAD_END, popover: "" }));
  const close = make("a", { href: "#!" });
  close.append("Close");
  note.append("That needs scripts. ", fullPageLink("Open the full page"));
  // Only a script can show the view that such a fragment names, so the full page is opened at that one.
  for (const route of routes) {
    const link = note.appendChild(fullPageLink("Open the full page"));
    link.setAttribute("href", FULL_PAGE + route);
    link.setAttribute("id", route.slice(1));
  }
  note.append(close);
}
