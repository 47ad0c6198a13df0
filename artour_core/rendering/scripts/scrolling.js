// Shows each screen of the page to the scripts that load things on scrolling, and goes back to the top.
{
  const end = Math.min(document.documentElement.scrollHeight, 30 * innerHeight);
  const tops = Array.from({ length: Math.floor(end / innerHeight) }, (_, screen) => (screen + 1) * innerHeight);
  for (const top of [...tops, 0]) {
    scrollTo({ top, behavior: "instant" });
    document.dispatchEvent(new Event("scroll", { bubbles: true }));
  }
}
