// Sorts and folds the tables, and zooms the flame graph. It moves elements and never writes markup.

/**
 * @typedef {object} Branch
 * @property {HTMLTableRowElement} row
 * @property {Branch[]} children
 * @property {boolean} folded
 */

/** A narrower frame has no room for a word. */
const LABELLED_SHARE = 0.025;

/**
 * The outermost rows, each with those inside it.
 * @param {HTMLTableSectionElement} body
 * @returns {Branch[]}
 */
function branchesOf(body) {
  /** @type {Branch[][]} */
  const levels = [[]];
  for (const row of body.rows) {
    const depth = Number(row.dataset.depth);
    const branch = { row, children: [], folded: false };
    levels[depth].push(branch);
    levels[depth + 1] = branch.children;
  }
  return levels[0];
}

/**
 * @param {Branch[]} branches
 * @param {boolean} hidden
 */
function hide(branches, hidden) {
  for (const branch of branches) {
    branch.row.hidden = hidden;
    hide(branch.children, hidden || branch.folded);
  }
}

/** @param {Branch} branch */
function addFolding(branch) {
  if (branch.children.length === 0) return;
  const button = document.createElement("button");
  button.className = "fold";
  button.setAttribute("aria-label", "Regions inside");
  button.setAttribute("aria-expanded", "true");
  button.addEventListener("click", () => {
    branch.folded = !branch.folded;
    button.setAttribute("aria-expanded", String(!branch.folded));
    hide(branch.children, branch.folded);
  });
  branch.row.cells[0].prepend(button);
  branch.children.forEach(addFolding);
}

/**
 * Sorts siblings, so that each row stays under its parent. Rows without the figure go last.
 * @param {Branch[]} branches
 * @param {number} column
 * @param {number} sign
 * @returns {HTMLTableRowElement[]}
 */
function sorted(branches, column, sign) {
  branches.sort((first, second) => {
    const [a, b] = [first.row.cells[column], second.row.cells[column]];
    if (column === 0) {
      return (
        sign * (a.textContent ?? "").localeCompare(b.textContent ?? "", "en", { numeric: true })
      );
    }
    const [x, y] = [Number(a.dataset.v), Number(b.dataset.v)];
    return Number(Number.isNaN(x)) - Number(Number.isNaN(y)) || sign * (x - y) || 0;
  });
  return branches.flatMap((branch) => [branch.row, ...sorted(branch.children, column, sign)]);
}

/** @param {HTMLTableElement} table */
function addSorting(table) {
  const branches = branchesOf(table.tBodies[0]);
  branches.forEach(addFolding);
  const headings = [...table.rows[0].cells];
  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const before = heading.getAttribute("aria-sort");
      const ascending = before === null ? column === 0 : before === "descending";
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      table.tBodies[0].append(...sorted(branches, column, ascending ? 1 : -1));
    });
  });
}

/**
 * @param {SVGSVGElement} frame
 * @returns {[number, number]} Its edges, as shares of the run.
 */
function edges(frame) {
  const start = Number(frame.dataset.start);
  return [start, start + Number(frame.dataset.share)];
}

/**
 * @param {SVGSVGElement[]} frames
 * @param {SVGSVGElement} chosen
 */
function zoom(frames, chosen) {
  const [start, end] = edges(chosen);
  if (end <= start) return;
  for (const frame of frames) {
    const [left, right] = edges(frame).map((edge) => {
      return Math.min(Math.max((edge - start) / (end - start), 0), 1);
    });
    frame.setAttribute("x", `${left * 100}%`);
    frame.setAttribute("width", `${(right - left) * 100}%`);
    frame.classList.toggle("narrow", right - left < LABELLED_SHARE);
  }
}

/** @param {Element} graph */
function addZoom(graph) {
  const frames = [...graph.querySelectorAll("svg")];
  for (const frame of frames) {
    frame.addEventListener("click", () => zoom(frames, frame));
    frame.addEventListener("keydown", (event) => {
      if (event.key === "Enter") zoom(frames, frame);
    });
  }
}

for (const table of document.querySelectorAll("table")) {
  if (table.classList.contains("sortable")) addSorting(table);
}
document.querySelectorAll(".flame").forEach(addZoom);
