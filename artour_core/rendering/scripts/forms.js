// Forms. One that a browser can send by itself is copied whole. Any other is disabled, and says why.

const FULL_PAGE = "/.artour.web.express/full";
const CONTROLS = "input, select, textarea, button";
const TYPED_IN = "textarea, select, input:not([type=hidden], [type=submit], [type=button], [type=image], [type=reset])";
// Some show nothing, and fill a hidden field as the form is sent.
const CAPTCHAS = `[data-sitekey], iframe[src*=captcha], [name*=captcha-response], [name=cf-turnstile-response],
  [type=hidden]:is([name*=recaptcha i], [id*=recaptcha i], [class*=recaptcha i])`;

const MANY_WAITING_FIELDS = 4;

const elementsOf = getter(HTMLFormElement, "elements");
const plainForms = new Map();

function isPlain(form) {
  if (!form) return false;
  if (!plainForms.has(form)) plainForms.set(form, worksByItself(form));
  return plainForms.get(form);
}

function worksByItself(form) {
  const controls = [...elementsOf(form)].filter((control) => !control.disabled);
  const fields = controls.filter((control) => control.matches(TYPED_IN) && control.checkVisibility());
  const isPost = /^post$/i.test(attribute(form, "method") ?? "");
  const buttons = [...controls, ...form.querySelectorAll("input[type=image]")].filter((each) => /submit|image/.test(each.type));
  const hasButton = buttons.some((button) => button.checkVisibility()) || (buttons.length && fields.length < 2);
  // Scripts show these as the answers to other fields call for them.
  const waiting = controls.filter((each) => each.matches(TYPED_IN) && !each.checkVisibility() && isLabelledOutOfSight(each));
  if (fields.length && waiting.length >= MANY_WAITING_FIELDS) return false;
  // Enter sends a form that has one line to type in. If it posts, its script is likely to do more than that.
  const canBeSent = hasButton || (!isPost && fields.filter((field) => !field.matches("select")).length === 1);
  const nameless = fields.filter((field) => !field.name && !field.matches("[type=checkbox], [type=radio]"));
  const reloadsOnChange = fields.some((field) => /submit|postback/i.test(attribute(field, "onchange") ?? ""));
  if (!canBeSent || nameless.length > fields.length / 2 || form.querySelector(CAPTCHAS)) return false;
  return !(isPost && reloadsOnChange && fields.length > 1) && /^https?:/.test(actionOf(form));
}

// Such a form is often hidden itself, as is one that a parser found between a table and its rows.
function hasControlsElsewhere(form) {
  return form instanceof HTMLFormElement && [...elementsOf(form)].some((control) => !form.contains(control));
}

function isLabelledOutOfSight(field) {
  const isReachable = field.closest("details, [role=tabpanel]") || field.matches("[type=checkbox], [type=radio]");
  return !isReachable && field.labels.length > 0 && !field.labels[0].checkVisibility();
}

const hasAction = (form) => !/^(#|$)/.test((attribute(form, "action") ?? "").trim());
const actionOf = (form) => (hasAction(form) ? absolute(attribute(form, "action")) : given.url);

// A form that names no address either goes to its own page, or never leaves it. The page's scripts are asked
// which, with an event that sends nothing. That may change the page, so it waits until the page has been copied.
function tryForms() {
  const untried = [...plainForms.keys()].filter((form) => isPlain(form) && !hasAction(form) && copies.has(form));
  for (const [form, controls, fields] of untried.map((each) => [each, [...elementsOf(each)], shownFieldsOf(each)])) {
    const event = new SubmitEvent("submit", { bubbles: true, cancelable: true });
    if (EventTarget.prototype.dispatchEvent.call(form, event)) continue;
    disableForm(copies.get(form), fields);
    for (const control of controls.filter((each) => copies.has(each))) disableControl(control, copies.get(control));
  }
}

const shownFieldsOf = (form) => [...elementsOf(form)].filter((control) => control.matches(TYPED_IN) && control.checkVisibility());

function copyForm(form, copy) {
  if (!isPlain(form)) return disableForm(copy, shownFieldsOf(form));
  // Its own encoding is that of the page as it was served, which the site expects.
  if (document.characterSet !== "UTF-8" && !attribute(form, "accept-charset")) {
    copy.setAttribute("accept-charset", document.characterSet);
  }
  if (hasAction(form)) copy.setAttribute("action", shortened(actionOf(form)));
  else copy.removeAttribute("action");
  // Its frame is gone, and a name that no frame has would open a window.
  if (!attribute(form, "target")?.startsWith("_")) copy.removeAttribute("target");
}

function disableForm(copy, fields) {
  copy.removeAttribute("action");
  copy.removeAttribute("method");
  if (fields.length > 1 || fields[0]?.localName === "textarea") formsToExplain.set(fields[0], copy);
}
const formsToExplain = new Map();

// Gives a control's copy the value that it has now. False if it is of no use.
function copyControl(control, copy) {
  const works = isPlain(control.form);
  if (control.type === "hidden" && !works) return false;
  if (control.localName === "textarea") copy.textContent = control.value;
  else if (control.matches("[type=checkbox], [type=radio]")) copy.toggleAttribute("checked", control.checked);
  else if (control.localName === "input" && !control.matches("[type=file], [type=password], [type=image]")) {
    if (control.value !== control.defaultValue) copy.setAttribute("value", control.value);
  }
  if (control.type === "image") copy.setAttribute("src", absolute(attribute(control, "src") ?? ""));
  if (works) {
    tieToForm(control, copy);
    if (!control.checkVisibility()) copy.removeAttribute("required");
  } else disableControl(control, copy);
  return true;
}

function disableControl(control, copy) {
  if (control.type === "hidden") copy.remove();
  else if (control.matches(TYPED_IN)) {
    copy.disabled = true;
    copy.removeAttribute("name");
    // It was brought out from behind its look-alike only so that it could be used.
    if (copy.hasAttribute("style")) copy.setAttribute("style", attribute(copy, "style").replace(UNSTYLED, ""));
    if (control.matches("input:not([type=checkbox], [type=radio]), textarea")) {
      copy.setAttribute("placeholder", "Needs the full page");
    }
  } else if (/submit|image/.test(control.type) && control.form) {
    // A button element may yet open a fold.
    if (control.localName === "button") copy.setAttribute("type", "button");
    else copy.disabled = true;
  }
}

// A parser joins a control to a form that does not enclose it, as in a table. The copy has to say so.
function tieToForm(control, copy) {
  if (control.closest("form") !== control.form && copies.has(control.form)) {
    const form = copies.get(control.form);
    if (!attribute(control.form, "id")) form.setAttribute("id", `artour-form-${[...plainForms.keys()].indexOf(control.form)}`);
    copy.setAttribute("form", attribute(form, "id"));
    keptIds.add(attribute(form, "id"));
  }
}

function copyOption(option, copy) {
  const select = option.closest("select");
  if (select && !isPlain(select.form)) {
    copy.removeAttribute("value");
    return option.selected || (given.isStyled && select.checkVisibility());
  }
  const isFallback = select && !select.multiple && option.index === 0 && !option.defaultSelected;
  copy.toggleAttribute("selected", option.selected && !isFallback);
  return true;
}

function fullPageLink(text) {
  const link = make("a", { href: FULL_PAGE, referrerpolicy: "same-origin" });
  link.append(text);
  return link;
}

// The note goes just ahead of the first field, since a form may enclose the whole page.
function explainForms() {
  for (const [field, form] of formsToExplain) {
    const note = make("artour-note");
    note.append("This form needs scripts. ", fullPageLink("Open the full page"), " to fill it in.");
    let place = copies.get(field);
    const holdsOthers = (part) => part === form || part.querySelectorAll(TYPED_IN).length > 1;
    while (place?.parentElement && !holdsOthers(place.parentElement)) place = place.parentElement;
    if (place?.matches("tr, td, th, tbody, li") || place?.parentElement?.matches("tr")) place = place.closest("table, ul, ol");
    if (place?.parentElement) place.before(note);
    else form.prepend(note);
  }
}
