// Finds boxes by a name, an operator, a tensor or "kernel N", and lists them under the search field.

const searchField = byId("search");
const MOST_MATCHES = 50;
let matchRows = [],
  chosenRow = 0;

// The ops of an ONNX node are found by that node, and a kernel's chief node by the kernel.
function entriesOfBox(box) {
  const { record, outer } = box;
  const isFoundAbove = outer.record.kind === "node" || kernelBoxOf(outer)?.record.name === record.name;
  if (record.kind === "section" || isFoundAbove) return [];
  const entries = [{ box, text: record.name, what: record.op ?? record.kind }];
  if (record.kind === "kernel") entries.push({ box, text: `kernel ${record.kernel}`, what: record.contents });
  return entries;
}

// Each entry is a text by which a box may be found, and a word for what that is.
function entriesOf(stage) {
  if (built(stage).entries) return stage.entries;
  const entries = stage.boxes.slice(1).flatMap(entriesOfBox);
  for (const [tensor, box] of stage.makers) entries.push({ box, text: tensor.name, what: "tensor" });
  for (const [tensor, [box]] of stage.readers)
    if (!stage.makers.has(tensor)) entries.push({ box, text: tensor.name, what: "weight" });
  return (stage.entries = entries);
}

// The fewest edits that make `wanted` a part of the text, as in compiler/near_names.c.
function editsInto(wanted, text) {
  const column = Array.from({ length: wanted.length + 1 }, (_, i) => i);
  let fewest = wanted.length;
  for (const letter of text) {
    for (let i = 1, diagonal = 0; i <= wanted.length; i++) {
      const replaced = diagonal + (wanted[i - 1] !== letter);
      diagonal = column[i];
      column[i] = Math.min(replaced, column[i] + 1, column[i - 1] + 1);
    }
    fewest = Math.min(fewest, column[wanted.length]);
  }
  return fewest;
}

// An exact name comes first, then an operator, and tensors last.
function matchesIn(stage, wanted) {
  const rank = ({ text, what }) =>
    text.toLowerCase() === wanted
      ? 0
      : what.toLowerCase() === wanted
        ? 1
        : ["tensor", "weight"].includes(what)
          ? 3
          : 2;
  const seen = new Set();
  return entriesOf(stage)
    .filter(
      ({ text, box }) =>
        text.toLowerCase().includes(wanted) ||
        (text === box.record.name && box.record.op?.toLowerCase().includes(wanted)),
    )
    .sort((a, b) => rank(a) - rank(b))
    .filter(({ box }) => !seen.has(box) && seen.add(box))
    .map((entry) => ({ ...entry, stage }));
}

function nearMatches(stage, wanted) {
  wanted = wanted.slice(-64);
  const entries = entriesOf(stage).filter(({ what }) => what !== "tensor");
  const scored = entries.map((entry) => ({
    ...entry,
    stage,
    edits: editsInto(wanted, entry.text.toLowerCase().slice(-128)),
  }));
  const near = scored.filter(({ edits }) => edits <= (wanted.length + 1) / 3);
  return near.sort((a, b) => a.edits - b.edits || a.text.length - b.text.length).slice(0, 5);
}

// A node that the compiler has removed is still in the graph as read.
function find(query) {
  const wanted = query.trim().toLowerCase();
  if (!wanted) return { found: [] };
  let found = matchesIn(view.stage, wanted);
  if (found.length) return { found, heading: counted(found.length, "result") };
  found = matchesIn(stages[0], wanted);
  if (found.length) return { found, heading: "Not in this stage, but in the graph as read:" };
  found = nearMatches(view.stage, wanted);
  return { found, heading: found.length ? "No match. Did you mean:" : "No match" };
}

function chooseRow(index) {
  chosenRow = Math.max(0, Math.min(matchRows.length - 1, index));
  matchRows.forEach((row, i) => row.setAttribute("aria-selected", i === chosenRow));
  matchRows[chosenRow]?.scrollIntoView({ block: "nearest" });
}

function search() {
  const { found, heading } = find(searchField.value);
  matchRows = found.slice(0, MOST_MATCHES).map(({ stage, box, text, what }) => {
    const click = () => {
      goTo(box, stage);
      canvas.focus();
    };
    return html("div", { role: "option", click }, html("span", {}, text), faint(what));
  });
  refill(byId("matches"), html("div", { class: "faint" }, heading), matchRows);
  byId("matches").hidden = !heading;
  chooseRow(0);
  view.matches = new Set(found.flatMap(({ box }) => [box, ...ancestors(box)]));
  draw();
}

function clearSearch() {
  searchField.value = "";
  search();
  canvas.focus();
}

function onSearchKey(event) {
  if (event.key === "ArrowDown") chooseRow(chosenRow + 1);
  else if (event.key === "ArrowUp") chooseRow(chosenRow - 1);
  else if (event.key === "Enter") matchRows[chosenRow]?.click();
  else if (event.key === "Escape") clearSearch();
  else return;
  event.preventDefault();
}

searchField.addEventListener("input", search);
searchField.addEventListener("focus", search);
searchField.addEventListener("blur", () => (byId("matches").hidden = true));
searchField.addEventListener("keydown", onSearchKey);
// The field keeps the focus, so the list is still there for the click.
byId("matches").addEventListener("mousedown", (event) => event.preventDefault());
