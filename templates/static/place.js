// An action loads the page again. This brings the eye and the keyboard back to where the action was taken.

const ROW = ".rows > li, tbody > tr, .card";
const all = (selector) => [...document.querySelectorAll(selector)];
const unfold = (element) => {
  for (let fold = element; (fold = fold.parentElement?.closest("details:not(.menu)")); ) fold.open = true;
};

function focusOn(element) {
  unfold(element);
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

// Where the action was taken that loaded this page.
const place = JSON.parse(sessionStorage.place ?? "{}");
delete sessionStorage.place;

export function rememberPlace(control) {
  // Undo leads back to what it restores.
  if (control.closest("#said")) return (sessionStorage.place = JSON.stringify({ ...place, label: null }));
  const selector = control.closest(".menu") ? ".menu" : control.closest(ROW) ? ROW : "main form";
  const part = control.closest(selector);
  if (!part) return;
  sessionStorage.place = JSON.stringify({
    path: location.pathname, selector, id: part.id, index: all(selector).indexOf(part),
    top: part.getBoundingClientRect().top, label: control.textContent,
  });
}

export function returnToPlace() {
  const result = document.querySelector("[data-result]");
  if (result) {
    focusOn(result);
    return result.scrollIntoView();
  }
  if (place.path !== location.pathname) return;
  // A row that is gone passes the focus to the one in its place, but not to a button there: a second key press
  // must not delete that row too.
  const same = document.getElementById(place.id), parts = all(place.selector);
  const part = same ?? parts[place.index] ?? parts.at(-1);
  if (!part) return;
  const buttons = same || place.selector !== ROW ? [...part.querySelectorAll("summary, button")] : [];
  const button = buttons.find((each) => place.selector === ".menu" || (each.textContent === place.label && !each.matches(".danger")));
  focusOn(button ?? part);
  scrollBy({ top: part.getBoundingClientRect().top - place.top });
}
