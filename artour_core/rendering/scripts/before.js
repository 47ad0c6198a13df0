// Runs ahead of the page's own scripts, in their world. Nothing here is a defence, since they can undo it.
(() => {
  // Nobody is there to answer.
  window.alert = window.print = () => {};
  window.confirm = () => false;
  window.prompt = () => null;

  // What waits to be scrolled into view is told that it is in view.
  const Observer = IntersectionObserver;
  window.IntersectionObserver = class extends Observer {
    constructor(callback, options) {
      super(callback, options?.root ? options : { ...options, rootMargin: "20000px 0px" });
    }
  };

  // A closed shadow tree could not be copied.
  const attach = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    return attach.call(this, { ...options, mode: "open" });
  };

  if (navigator.serviceWorker) {
    navigator.serviceWorker.register = () => new Promise(() => {});
  }
})();
