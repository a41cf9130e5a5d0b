// Nests Graphviz's layouts. Each was made with all its members folded. An unfolded member makes its row taller,
// and pushes aside what lies to its left and right, so Graphviz's order holds and nothing overlaps.

// A box hangs from its row at its axis. That of a frame is where tensors enter, which keeps a chain straight.
const BOX = { width: 198, height: 44, axis: 99 };
const ROW_GAP = 36,
  HEADER = 28,
  PADDING = 16,
  TRUNK_GAP = 7;

// A function from the layout's x to one that leaves room for the unfolded members. `xsInRowOf(i)` is where
// boxes and links lie in a member's row. What is above and below those moves with them, so links stay straight.
function makeRoom(members, xs, xsInRowOf) {
  const steps = [];
  const within = (from, to) =>
    sum(
      steps.filter(({ at }) => at >= from && at <= to),
      ({ by }) => by,
    );
  const half = BOX.width / 2;
  const wide = members
    .map((member, i) => ({ member, x: xs[i], row: member.plan && xsInRowOf(i) }))
    .filter(({ row }) => row);
  const widen = (at, side, had) => steps.push({ at, by: Math.max(0, side - half - had) });
  for (const { member, x, row } of wide.sort((a, b) => a.x - b.x))
    if (row.some((other) => other > x)) widen(x + half - 1, member.width - member.axis, within(x, x + half));
  for (const { member, x, row } of wide.reverse())
    if (row.some((other) => other < x)) widen(x - half + 1, member.axis, within(x - half, x - 1));
  return (x) => x + within(-Infinity, x - 1);
}

// Ports lie on the frame, so their rows have no height.
function stackRows(box, ys) {
  const rows = distinct(ys)
    .sort((a, b) => a - b)
    .map((y) => ({ y, height: 0 }));
  const rowOf = ys.map((y) => rows.findIndex((row) => row.y === y));
  box.members.forEach(
    (member, i) => (rows[rowOf[i]].height = Math.max(rows[rowOf[i]].height, member.height)),
  );
  let bottom = HEADER - ROW_GAP + 8;
  rows.forEach((row, i) => {
    row.top = row.height || i ? bottom + (row.height ? ROW_GAP : ROW_GAP * 0.7) : 0;
    bottom = row.bottom = row.height || i ? row.top + row.height : HEADER - 16;
  });
  box.height = bottom + (rows.at(-1)?.height ? PADDING : 0);
  return { rows, rowOf };
}

function routeAt(route, y) {
  let i = 2;
  while (i + 2 < route.length && route[i + 1] < y) i += 2;
  const [x0, y0, x1, y1] = route.slice(i - 2, i + 2);
  return y1 === y0 ? x1 : x0 + ((x1 - x0) * (y - y0)) / (y1 - y0);
}

// Where a tensor crosses an unfolded member's frame, from its axis. `end` is 0 for the top, and 1 for the bottom.
function crossing(member, tensor, end) {
  const inner = member.record.links.find(
    (ends) => ends[end] >= member.members.length && ends[2].includes(tensor),
  );
  return inner ? member.plan.xs[inner[end]] - member.axis : 0;
}

// A port that only leads to the frame next to it lies over that frame's own.
function alignPorts({ members, record: { links } }, xs, rowOf) {
  for (const ends of links) {
    const end = members[ends[0]] ? 1 : 0,
      port = ends[end],
      inner = ends[1 - end];
    const isDirect = !members[port] && members[inner].plan && rowOf[ends[1]] === rowOf[ends[0]] + 1;
    if (isDirect && links.every((other) => other === ends || other[end] !== port))
      xs[port] = xs[inner] + crossing(members[inner], ends[2][0], end);
  }
}

// Sets the sizes of a box and of all that shows in it. An open one gets a `plan`, in its own coordinates.
function measure(box, isOpen) {
  Object.assign(box, BOX, { plan: null });
  if (!box.members || (box.outer && !isOpen(box))) return;
  for (const member of box.members) measure(member, isOpen);
  const { links } = box.record,
    layout = model.layouts[box.record.layout];
  const { rows, rowOf } = stackRows(box, layout.y);
  // By link: its x in each row that it passes, or null if it goes round the side.
  const routes = links.map(([from, to], i) => {
    const between = rows.slice(rowOf[from] + 1, rowOf[to]);
    if (rowOf[to] <= rowOf[from] || (between.length && !layout.routes[i].length)) return null;
    return between.map((row) => routeAt(layout.routes[i], row.y));
  });
  const xsInRowOf = (vertex) => [
    ...layout.x.filter((_, other) => rowOf[other] === rowOf[vertex]),
    ...links.flatMap(([from], i) => routes[i]?.[rowOf[vertex] - rowOf[from] - 1] ?? []),
  ];
  const moved = makeRoom(box.members, layout.x, xsInRowOf);
  const xs = layout.x.map(moved),
    passes = routes.map((route) => route && route.map(moved));
  alignPorts(box, xs, rowOf);
  const edges = box.members.flatMap(({ axis, width }, i) => [xs[i] - axis, xs[i] - axis + width]);
  const all = edges.concat(
    xs,
    passes.flat().filter((x) => x !== null),
  );
  const left = all.reduce((a, b) => Math.min(a, b), Infinity) - PADDING;
  const right = all.reduce((a, b) => Math.max(a, b), -Infinity) - left;
  const trunks = distinct(links.filter((_, i) => !passes[i]).map(([from]) => from));
  box.width = all.length ? right + PADDING + trunks.length * TRUNK_GAP : 0;
  const entrances = xs.filter((_, i) => !box.members[i] && rowOf[i] === 0);
  box.axis = entrances.length ? sum(entrances, (x) => x) / entrances.length - left : box.width / 2;
  box.plan = {
    rows,
    rowOf,
    right,
    trunks,
    xs: xs.map((x) => x - left),
    passes: passes.map((pass) => pass?.map((x) => x - left)),
  };
}

function position(box, x, y) {
  Object.assign(box, { x, y });
  if (!box.plan) return;
  const { xs, rows, rowOf } = box.plan;
  box.members.forEach((member, i) => position(member, x + xs[i] - member.axis, y + rows[rowOf[i]].top));
}

function place(top, isOpen) {
  measure(top, isOpen);
  position(top, 0, 0);
}

const shownBoxes = (box) =>
  box.plan ? box.members.flatMap((member) => [member, ...shownBoxes(member)]) : [];

// Where a tensor meets one of a group's vertices. `end` is 0 where it enters a member, and 1 where it leaves.
function meeting(group, vertex, tensor, end) {
  const member = group.members[vertex];
  const x = group.x + group.plan.xs[vertex];
  if (!member) return { x, y: group.y + (end ? 0 : group.height) };
  const y = member.y + end * member.height;
  return member.plan ? { x: x + crossing(member, tensor, end), y } : { x, y, isBox: true };
}

// Upright beside the boxes of a row, and curved between rows. Those that end at one box spread along its top.
function pathThrough(group, firstRow, pass, start, end) {
  const rows = group.plan.rows.slice(firstRow);
  const xs = [start.x];
  for (const x of pass) xs.push(Math.abs(group.x + x - xs.at(-1)) < 4 ? xs.at(-1) : group.x + x);
  xs.push(end.x + (end.isBox ? Math.max(-70, Math.min(70, (xs.at(-1) - end.x) / 3)) : 0));
  let path = `M${start.x} ${start.y}`;
  for (let i = 1; i < xs.length; i++) {
    const [from, to] = [group.y + rows[i - 1].bottom, group.y + rows[i].top];
    const middle = (from + to) / 2;
    path += `V${from}C${xs[i - 1]} ${middle} ${xs[i]} ${middle - 4} ${xs[i]} ${to - 5}v5`;
  }
  return path;
}

// Along the gaps between rows, and down or up a trunk at the right that all the source's links share.
function pathAside(group, from, start, end) {
  const { rows, rowOf, right, trunks } = group.plan;
  const trunk = group.x + right + (trunks.indexOf(from) + 1.5) * TRUNK_GAP;
  const [leaves, arrives] = [group.y + rows[rowOf[from]].bottom + 20, end.y - 11];
  const [x, turn] = [end.x + (end.isBox ? 80 : 0), arrives > leaves ? 4 : -4];
  return (
    `M${start.x} ${start.y}V${leaves - 4}q0 4 4 4H${trunk - 4}q4 0 4 ${turn}` +
    `V${arrives - turn}q0 ${turn} -4 ${turn}H${x + 4}q-4 0 -4 4V${end.y}`
  );
}

// An open group's lines. The tensors of a link share one where they meet the same points.
function wiresOf(group) {
  return group.record.links.flatMap(([from, to, tensors], i) => {
    const wires = new Map();
    const pass = group.plan.passes[i];
    for (const tensor of tensors) {
      const [start, end] = [meeting(group, from, tensor, 1), meeting(group, to, tensor, 0)];
      const path = pass
        ? pathThrough(group, group.plan.rowOf[from], pass, start, end)
        : pathAside(group, from, start, end);
      if (!wires.has(path)) wires.set(path, { path, start, end, isAside: !pass, tensors: [] });
      wires.get(path).tensors.push(tensor);
    }
    return [...wires.values()];
  });
}
