// Asks the server once the page is shown. live.js puts its answer in.

const form = document.querySelector("form.automatic");
if (form) {
  // A tab that was restored or opened out of sight spends nothing until it is looked at.
  const ask = async () => {
    document.body.classList.add("asking");
    const body = new URLSearchParams(new FormData(form));
    // Only a press of the button may leave a search in the queue.
    body.set("unasked", "true");
    await fetch(form.action, { method: "POST", body, redirect: "manual" }).catch(() => {});
    document.body.classList.remove("asking");
  };
  document.hidden ? document.addEventListener("visibilitychange", ask, { once: true }) : ask();
}
