// Fetches the page again, every two seconds and as the filter is typed, and swaps in its <main>.

const filter = document.querySelector("input");
const offline = document.getElementById("offline");
if (!filter || !offline) throw new Error("the page lacks its controls");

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
  // Swapping would take away a name that is being copied.
  const copying = unprompted && document.getSelection()?.isCollapsed === false;
  if (fresh && !copying) document.querySelector("main")?.replaceWith(fresh);
};

filter.addEventListener("input", () => refresh(false));
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, 2000));
  if (!document.hidden) await refresh(true);
}
