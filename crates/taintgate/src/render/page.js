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
 * @param {Event} event
 * @returns {void}
 */
function explain({ target }) {
  if (!(target instanceof HTMLButtonElement)) return;
  matrix.querySelector(".chosen")?.classList.remove("chosen");
  target.classList.add("chosen");
  const title = document.createElement("h3");
  title.textContent = target.closest("tr")?.cells[0].textContent ?? "";
  const why = find(`#why-${target.dataset.why}`, HTMLTemplateElement);
  find("#detail", HTMLElement).replaceChildren(title, why.content.cloneNode(true));
}

for (const input of [workloads, nodes, stuck]) input.addEventListener("input", filter);
matrix.addEventListener("click", explain);
filter();
