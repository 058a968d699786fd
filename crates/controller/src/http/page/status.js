// Fetches the page again, every two seconds and as the filter is typed, and changes its <main> in
// place. An element that is replaced would lose its scroll position and the focus.

const filter = document.querySelector("input");
const main = document.querySelector("main");
const offline = document.getElementById("offline");
const paused = document.getElementById("paused");
if (!filter || !main || !offline || !paused) throw new Error("the page lacks its controls");

/** @type {(node: Node) => string} */
const identity = (node) => `${node.nodeName}#${node instanceof Element ? node.id : ""}`;

/** @type {(shown: Node, fresh: Node) => void} */
const update = (shown, fresh) => {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === null) shown.removeAttribute(name);
    else if (value !== shown.getAttribute(name)) shown.setAttribute(name, value);
  }
  const left = [...shown.childNodes];
  for (const child of [...fresh.childNodes]) {
    const at = left.findIndex((old) => identity(old) === identity(child));
    if (at < 0) {
      shown.insertBefore(child, left[0] ?? null);
      continue;
    }
    update(left[at], child);
    for (const gone of left.splice(0, at + 1).slice(0, -1)) gone.remove();
  }
  for (const gone of left) gone.remove();
};

let latest = 0;

/** @type {(unprompted: boolean) => Promise<void>} */
const refresh = async (unprompted) => {
  const turn = ++latest;
  const address = filter.value ? `?${new URLSearchParams({ filter: filter.value })}` : ".";
  if (!unprompted) history.replaceState(null, "", address);
  const fresh = await fetch(address, { signal: AbortSignal.timeout(5000) })
    .then((response) => response.text())
    .then((text) => new DOMParser().parseFromString(text, "text/html").querySelector("main"))
    .catch(() => null);
  if (turn !== latest) return;
  offline.hidden = fresh !== null;
  if (fresh && (paused.hidden || !unprompted)) update(main, fresh);
};

// An update could change a name that is being copied.
document.addEventListener("selectionchange", () => {
  const selection = document.getSelection();
  const wasPaused = !paused.hidden;
  paused.hidden = !selection || selection.isCollapsed || !selection.containsNode(main, true);
  if (wasPaused && paused.hidden) refresh(true);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !paused.hidden) document.getSelection()?.removeAllRanges();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh(true));
filter.addEventListener("input", () => refresh(false));
// Enter would load the page anew, although it already shows what was typed.
filter.form?.addEventListener("submit", (event) => event.preventDefault());
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, 2000));
  if (!document.hidden) await refresh(true);
}
