// Filters the matrix, and explains the chosen cell. Text is only ever moved, never parsed as HTML.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} kind
 * @returns {T}
 */
function find(selector, kind) {
  const element = document.querySelector(selector);
  if (!(element instanceof kind)) throw new Error(`the page lacks ${selector}`);
  return element;
}

const matrix = find("#matrix", HTMLTableElement);
const workloads = find("#workloads", HTMLInputElement);
const nodes = find("#nodes", HTMLInputElement);
const stuck = find("#stuck", HTMLInputElement);
const detail = find("#detail", HTMLElement);
const hint = detail.textContent;
const [header, ...rows] = matrix.rows;
const hiddenColumns = document.head.appendChild(document.createElement("style"));

/**
 * Whether the text has every word that was typed.
 * @param {string} text
 * @param {HTMLInputElement} input
 * @returns {boolean}
 */
function matches(text, input) {
  const words = input.value.toLowerCase().split(/\s+/);
  return words.every((word) => text.toLowerCase().includes(word));
}

/** @returns {void} */
function filter() {
  for (const row of rows) {
    const wanted = !stuck.checked || row.classList.contains("stuck");
    row.hidden = !wanted || !matches(row.cells[0].textContent ?? "", workloads);
  }
  const columns = [...header.cells].slice(1);
  hiddenColumns.textContent = columns
    .filter((cell) => !matches(`${cell.dataset.nodes} ${cell.textContent}`, nodes))
    .map((cell) => `#matrix tr > :nth-child(${cell.cellIndex + 1}) { display: none }`)
    .join("\n");
  const shown = rows.filter((row) => !row.hidden).length;
  find("#shown", HTMLOutputElement).value = `${shown} of ${rows.length} shown`;
}

/**
 * @param {number} row
 * @param {number} column
 * @returns {HTMLButtonElement | null | undefined}
 */
function cellAt(row, column) {
  return matrix.rows[row]?.cells[column]?.querySelector("button");
}

/**
 * @param {HTMLButtonElement} button
 * @returns {number[]} Its row and its column.
 */
function placeOf(button) {
  return [button.closest("tr")?.rowIndex ?? 0, button.closest("td")?.cellIndex ?? 0];
}

/**
 * Shows the page as its address says, so that Back, Forward and a link all work.
 * @returns {void}
 */
function show() {
  const state = new URLSearchParams(location.hash.slice(1));
  workloads.value = state.get("workloads") ?? "";
  nodes.value = state.get("nodes") ?? "";
  stuck.checked = state.has("stuck");
  filter();

  const [row, column] = (state.get("cell") ?? "").split("-").map(Number);
  const chosen = cellAt(row, column);
  matrix.querySelector(".chosen")?.classList.remove("chosen");
  detail.classList.toggle("open", Boolean(chosen));
  if (chosen) {
    chosen.classList.add("chosen");
    const title = document.createElement("h3");
    title.textContent = matrix.rows[row].cells[0].textContent;
    const why = find(`#why-${chosen.dataset.why}`, HTMLTemplateElement);
    detail.replaceChildren(title, why.content.cloneNode(true));
  } else {
    detail.textContent = hint;
  }

  // The whole table is one tab stop.
  matrix.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
  const first = rows.find((own) => !own.hidden)?.querySelectorAll("button") ?? [];
  [chosen, ...first].find((own) => own?.checkVisibility())?.setAttribute("tabindex", "0");
}

/**
 * @param {Record<string, string>} changes An empty value removes its key.
 * @param {"pushState" | "replaceState"} step
 * @returns {void}
 */
function go(changes, step) {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(changes)) {
    if (value) state.set(key, value);
    else state.delete(key);
  }
  history[step](null, "", `#${state}`);
  show();
}

/** @type {Record<string, number[]>} */
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

matrix.addEventListener("keydown", (event) => {
  const step = ARROWS[event.key];
  if (!step || event.altKey || !(event.target instanceof HTMLButtonElement)) return;
  event.preventDefault();
  let [row, column] = placeOf(event.target);
  do {
    [row, column] = [row + step[0], column + step[1]];
  } while (cellAt(row, column)?.checkVisibility() === false);
  if (!cellAt(row, column)) return;
  go({ cell: `${row}-${column}` }, "replaceState");
  cellAt(row, column)?.focus();
});
matrix.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement) go({ cell: placeOf(target).join("-") }, "pushState");
});
for (const input of [workloads, nodes]) {
  input.addEventListener("input", () => go({ [input.id]: input.value }, "replaceState"));
}
stuck.addEventListener("input", () => go({ stuck: stuck.checked ? "1" : "" }, "pushState"));
window.addEventListener("popstate", show);
show();
