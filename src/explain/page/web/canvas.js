// Draws the boxes and wires that are near the screen, so the cost of a frame does not grow with the model.

// What the reader is looking at. `open` holds the keys of the unfolded boxes.
const view = { stage: null, open: new Set(), selected: null, matches: new Set(), colour: "operator" };

const SCALE_WITH_TEXT = 0.3;
const boxOfElement = new WeakMap();
const ruler = document.createElement("canvas").getContext("2d");
let drawn = null; // the area, and whether it has text

const overlap = (a, b) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

function widthOf(text, kind) {
  ruler.font = `${kind === "title" ? "600 12px" : "10.5px"} system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

// Text that is too wide loses its end, or its start if that says less.
function label(text, kind, x, y, room, keepsEnd) {
  let letters = [...text];
  for (let width = widthOf(text, kind); width > room && letters.length; width = widthOf(text, kind)) {
    const count = Math.min(letters.length - 1, Math.ceil((letters.length * room) / width));
    letters = keepsEnd ? letters.slice(letters.length - count) : letters.slice(0, count);
    text = keepsEnd ? `…${letters.join("")}` : `${letters.join("")}…`;
  }
  return svg("text", { class: kind, x, y }, text);
}

function captionOf(box) {
  const { record, outer } = box;
  if (isPort(box)) return `${record.kind} · ${tensorOfPort(box)?.label.split("[")[0] ?? "unused"}`;
  if (isModule(box)) return record.contents;
  if (record.heading && (outer.record.kind === "node" || record.op === "transfer"))
    return record.heading.replace(/^\S+ ?/, "");
  const { weights } = tensorsOf(view.stage, box);
  const matrix = weights.find((tensor) => sizesOf(tensor).length > 1);
  const detail = matrix
    ? sizesOf(matrix).join("×")
    : (record.heading ?? weights.flatMap(({ note }) => note ?? []).join(", "));
  return [record.short !== record.op && record.short, detail].filter(Boolean).join(" · ");
}

// The operators in a module, as a bar of their families' colours.
function bands(box) {
  const total = sum([...box.families.values()], (count) => count);
  let x = 10;
  return FAMILIES.filter(([family]) => box.families.has(family)).map(([family]) => {
    const width = ((box.width - 20) * box.families.get(family)) / total;
    x += width;
    return svg("rect", { class: `band ${family}`, x: x - width, y: box.height - 6, width, height: 2.5 });
  });
}

function badge(box) {
  const signs = { added: "+", changed: "Δ", removed: "−", unsupported: "!" };
  const counts = MARKS.filter((mark) => box.marks[mark]);
  const spans = counts.map((mark) => svg("tspan", { class: mark, dx: 5 }, signs[mark] + box.marks[mark]));
  return counts.length > 0 && svg("text", { class: "badge", x: box.width, y: -4 }, spans);
}

function lettering(box, isTimed) {
  const toggle =
    box.members &&
    svg(
      "g",
      { class: "toggle", transform: `translate(${box.width - 15} 14)` },
      svg("circle", { r: 11 }),
      svg("path", { d: box.plan ? "M-4 0h8" : "M-4 0h8M0 -4v8" }),
    );
  const x = isPort(box) ? 18 : 10,
    room = box.width - x - (toggle ? 26 : x);
  const caption = isTimed
    ? timeAndShare(box.seconds) + (isModule(box) ? "" : ` · ${box.record.short}`)
    : captionOf(box);
  return [
    label(titleOf(box), "title", x, 18, room, box.record.kind === "module"),
    !box.plan &&
      label(caption, "caption", x, 33, box.width - 2 * x, !isTimed && !isModule(box) && !box.record.heading),
    !box.plan && isModule(box) && view.colour === "operator" && !view.stage.isMarked && bands(box),
    toggle,
    box.members && !box.plan && badge(box),
  ];
}

function drawBox(box, slowest) {
  const { record, width, height } = box;
  const isTimed = view.colour === "time" && box.seconds > 0 && !box.plan;
  const isTinted = view.colour === "operator" && record.op && !isPort(box) && !view.stage.isMarked;
  const mark = box.plan ? null : ["unsupported", "added", "changed"].find((kind) => box.marks[kind]);
  const classes = [
    "box",
    record.kind,
    isTinted ? familyOf(record.op) : "plain",
    mark,
    isPort(box) && "port",
    box.plan && "open",
    box.plan && ancestors(box).length % 2 && "odd",
    isTimed && "timed",
    box === view.selected && "selected",
    !box.plan && view.matches.has(box) && "match",
  ];
  const element = svg(
    "g",
    {
      class: classes.filter(Boolean).join(" "),
      transform: `translate(${box.x} ${box.y})`,
      role: "treeitem",
      "aria-label": record.name,
      "aria-expanded": box.members && !!box.plan,
      style: isTimed ? `--share: ${(75 * box.seconds) / slowest}%` : undefined,
    },
    svg(
      "title",
      {},
      distinct([titleOf(box), record.name, record.contents])
        .filter(Boolean)
        .join("\n"),
    ),
    svg("rect", { class: "body", width, height, rx: isPort(box) ? height / 2 : 7 }),
    box.plan && svg("rect", { class: "bar", width, height: HEADER }),
    drawn.hasText && lettering(box, isTimed),
  );
  boxOfElement.set(element, box);
  return element;
}

function drawWires(group, lit) {
  const wires = wiresOf(group);
  const paths = wires.map(({ path, tensors, end, isAside }) => {
    const isLit = tensors.some((tensor) => lit.has(tensor));
    const tip = tensors
      .slice(0, 12)
      .map((tensor) => `${tensor.name}  ${tensor.label}`)
      .join("\n");
    const attributes = { class: `wire${isLit ? " lit" : ""}${isAside ? " aside" : ""}`, d: path };
    return svg(
      "path",
      { ...attributes, "marker-end": end.isBox ? "url(#arrow)" : undefined },
      svg("title", {}, tip),
    );
  });
  // One label under each box, for all that leaves it. It names what goes to the next box rather than to many.
  const leaving = new Map();
  for (const wire of wires)
    if (wire.start.isBox && drawn.hasText) append(leaving, `${wire.start.x} ${wire.start.y}`, wire);
  const labels = [...leaving.values()].map((sharing) => {
    const readers = (tensor) => view.stage.readers.get(tensor).length;
    const nearestFirst = sharing
      .sort((a, b) => a.end.y - b.end.y)
      .flatMap((wire) => wire.tensors.sort((a, b) => readers(a) - readers(b)));
    const shapes = distinct(nearestFirst.map(briefShape));
    const { x, y } = sharing[0].start;
    return label(shapes.length > 1 ? `${shapes[0]}, …` : shapes[0], "shape", x + 6, y + 13, 190);
  });
  return { paths, labels };
}

// Frames lie under the wires, and folded boxes and text over them.
function draw() {
  const { top } = view.stage;
  drawn = { ...visibleArea(1), hasText: camera.scale > SCALE_WITH_TEXT, scale: camera.scale };
  const shown = shownBoxes(top);
  const slowest = shown.reduce((most, box) => Math.max(most, box.plan ? 0 : box.seconds), 0);
  const near = shown.filter((box) => overlap(box, drawn));
  const frames = near.filter((box) => box.plan);
  const ends = view.selected ? tensorsOf(view.stage, view.selected) : { inputs: [], outputs: [] };
  const lit = new Set([...ends.inputs, ...ends.outputs]);
  const wires = [top, ...frames].map((group) => drawWires(group, lit));
  refill(
    byId("scene"),
    frames.map((box) => drawBox(box, slowest)),
    wires.map(({ paths }) => paths),
    wires.map(({ labels }) => labels),
    near.filter((box) => !box.plan).map((box) => drawBox(box, slowest)),
  );
}

function drawIfStale() {
  const now = visibleArea(0);
  const isInside =
    drawn &&
    now.x >= drawn.x &&
    now.y >= drawn.y &&
    now.x + now.width <= drawn.x + drawn.width &&
    now.y + now.height <= drawn.y + drawn.height;
  if (!isInside || drawn.hasText !== camera.scale > SCALE_WITH_TEXT || camera.scale > 3 * drawn.scale) draw();
}
