// Shows each screen of the page to the scripts that load things on scrolling, and goes back to the top.
{
  // The browser would not get round to these, and their size is not known until they have come.
  for (const image of document.querySelectorAll("img[loading=lazy]:not([width][height])")) {
    if (!image.complete && Math.min(image.width, image.height) < 3 && image.checkVisibility()) image.loading = "eager";
  }
  const end = Math.min(document.documentElement.scrollHeight, 30 * innerHeight);
  const tops = Array.from({ length: Math.floor(end / innerHeight) }, (_, screen) => (screen + 1) * innerHeight);
  for (const top of [...tops, 0]) {
    scrollTo({ top, behavior: "instant" });
    document.dispatchEvent(new Event("scroll", { bubbles: true }));
  }
}
