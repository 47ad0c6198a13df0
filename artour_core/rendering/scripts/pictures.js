// The pictures and fonts that a drawing uses. It names each by a placeholder, which the SSI fills in.

const URL_IN_CSS = /url\("((?:[^"\\]|\\.)*)"\)/g;
const PRIVATE_USE = /[\uE000-\uF8FF\u{F0000}-\u{10FFFD}]/u;
const LAZY_SOURCES = ["data-src", "data-lazy-src", "data-original"];
const UNSIZED_PX = 320;
const FAR_PICTURE = "--artour-picture";
const MIN_FAR_PIXELS = 150 * 150;

const pictures = new Map();
const fonts = [];
const iconsByFamily = new Map();

function absolute(reference, base = document.baseURI) {
  return URL.parse(reference, base)?.href ?? "";
}

function afterRedirects(url) {
  for (let hops = 0; hops < 20 && Object.hasOwn(given.redirects, url); hops++) url = given.redirects[url];
  return url;
}

// A picture that is shown more than once has to cover the largest of its boxes.
function notePicture(url, width, height, isFirst, isBackground) {
  const key = `${isBackground} ${url}`;
  if (!pictures.has(key)) {
    pictures.set(key, { index: pictures.size, url: afterRedirects(url), width, height });
  }
  const picture = pictures.get(key);
  const keepsItsSize = !width || !picture.width;
  picture.width = keepsItsSize ? 0 : Math.ceil(Math.max(width, picture.width));
  picture.height = keepsItsSize ? 0 : Math.ceil(Math.max(height, picture.height));
  picture.is_on_first_screen ||= isFirst;
  return `${given.mark}-picture-${picture.index}`;
}

// Gives an image its one source, and its size so that its room is kept. False if it shows nothing.
function copyImage(image, copy, box) {
  const lazy = LAZY_SOURCES.map((name) => attribute(image, name)).find(Boolean);
  const chosen = image.currentSrc || image.src;
  const isStandIn = !chosen || chosen.startsWith("data:") || image.naturalWidth < 2;
  const url = lazy && isStandIn ? absolute(lazy) : chosen;
  const isSpeck = box.width > 0 && box.width < 3 && box.height < 3;
  if (!/^(https?|data):/.test(url) || isSpeck) return false;
  const hasBox = box.width >= 3 && box.height >= 3;
  const scale = Math.min(1, UNSIZED_PX / (image.naturalWidth || UNSIZED_PX));
  const [width, height] = hasBox
    ? [image.width || box.width, image.height || box.height]
    : [image.naturalWidth * scale || UNSIZED_PX, image.naturalHeight * scale || 1];
  const isFirst = isOnFirstScreen(box) && image.checkVisibility();
  copy.setAttribute("src", notePicture(url, width, height, isFirst, false));
  const isLoaded = image.naturalWidth > 1;
  const hasSize = image.hasAttribute("width") && image.hasAttribute("height");
  if (hasBox && isLoaded && !(hasSize && given.isStyled)) {
    copy.setAttribute("width", Math.round(width));
    copy.setAttribute("height", Math.round(height));
  }
  if (!isFirst && given.isStyled) copy.setAttribute("loading", "lazy");
  return true;
}

function noteBackgrounds(style, box) {
  const images = `${style.backgroundImage} ${style.maskImage} ${style.listStyleImage} ${style.content}`;
  for (const [, url] of images.matchAll(URL_IN_CSS)) {
    const stated = /^([\d.]+)px(?: ([\d.]+)px| auto)?$/.exec(style.backgroundSize);
    const fillsItsBox = /^(cover|contain|100%( 100%| auto)?)$/.test(style.backgroundSize);
    const [width, height] = stated ? [+stated[1], +(stated[2] ?? 1)] : fillsItsBox ? [box.width, box.height] : [0, 0];
    if (!url.startsWith("data:")) notePicture(url, width, height, isOnFirstScreen(box), true);
    else usedData.add(url);
  }
}
const usedData = new Set();

// The address to write in a style, or "" for a picture that nothing shows.
function backgroundAt(url) {
  if (url.startsWith("data:")) return usedData.has(url) || url.length < 400 ? url : "";
  const picture = pictures.get(`true ${url}`);
  return picture ? `${given.mark}-picture-${picture.index}` : "";
}

// A browser would fetch every background at once, however far down the page it is.
function hasFarPicture(style, box) {
  const isFar = box.top > 2.5 * innerHeight && box.bottom <= document.scrollingElement?.scrollHeight;
  if (!isFar || box.width * box.height < MIN_FAR_PIXELS || style.animationName !== "none") return false;
  return style.backgroundImage.includes('url("http') && style.position !== "fixed";
}

// drawing.js has the rule that shows it.
function farPictureStyle(style, box) {
  const image = style.backgroundImage.replace(URL_IN_CSS, (_, url) => `url("${backgroundAt(url)}")`);
  return `background-image:none;${FAR_PICTURE}:${image};--artour-top:${Math.round(box.top)}px`;
}

const familiesIn = (list) => list.split(",").map((family) => family.trim().replace(/^["']|["']$/g, "").toLowerCase());

// Notes text that may be icons. Only the font itself can tell for sure, and the SSI looks at that.
function noteIcons(text, style, isGenerated) {
  const families = familiesIn(style.fontFamily);
  const isNamedForIcons = /icon|symbol|awesome|glyph/.test(families[0]);
  if (!(isGenerated || isNamedForIcons || PRIVATE_USE.test(text))) return;
  for (const family of families) {
    if (!iconsByFamily.has(family)) iconsByFamily.set(family, new Set());
    iconsByFamily.get(family).add(text.trim());
  }
}

// The source to write in a @font-face rule, or "" if the page shows no icon in that font.
function fontAt(family, urls) {
  const runs = iconsByFamily.get(familiesIn(family)[0]);
  if (!runs) return "";
  fonts.push({ urls: urls.map(afterRedirects), text: [...runs].sort().join(" ") });
  return `${given.mark}-font-${fonts.length - 1}`;
}

function noteGeneratedContent(element) {
  const box = element.getBoundingClientRect();
  for (const side of ["::before", "::after"]) {
    const style = getComputedStyle(element, side);
    if (style.content === "none" || style.display === "none") continue;
    noteBackgrounds(style, box);
    const quoted = /^"((?:[^"\\]|\\.)+)"/.exec(style.content);
    if (quoted) noteIcons(quoted[1].replace(/\\(.)/g, "$1"), style, true);
  }
}
