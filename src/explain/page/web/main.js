// What the reader can do: fold, select, and move between stages. It ends by opening the page.

const isOpen = (box) => view.open.has(box.key);
const visible = (box) => ancestors(box).find((outer) => outer.outer && !isOpen(outer)) ?? box;

// Lays the graph out again. `now` comes to lie where `before` was on the screen.
function rearrange(before, now = before) {
  const was = before && { x: before.x + before.axis, y: before.y };
  place(view.stage.top, isOpen);
  drawn = null;
  if (was && now)
    moveCamera(
      camera.x + (was.x - now.x - now.axis) * camera.scale,
      camera.y + (was.y - now.y) * camera.scale,
    );
}

function select(box) {
  view.selected = box;
  if (box && !isModule(box)) document.body.classList.add("with-panel");
  showPanel();
  drawn = null;
  if (box) bringIntoView(box);
  drawIfStale();
}

function closePanel() {
  document.body.classList.remove("with-panel");
  select(null);
}

function togglePanel() {
  document.body.classList.toggle("with-panel");
  showPanel();
}

function toggle(box) {
  if (!view.open.delete(box.key)) view.open.add(box.key);
  rearrange(box);
  select(box);
}

// Unfolds the modules that `test` picks, and folds everything else.
function unfoldWhere(test) {
  view.open = new Set(
    view.stage.boxes.filter((box) => unfoldsFreely(box) && test(box)).map((box) => box.key),
  );
  view.selected &&= visible(view.selected);
  rearrange();
  frame(view.stage.top, LEGIBLE_SCALE);
  select(view.selected);
}

// A module that is most of the model would hide it all.
const holdsMost = (box) => box.size > view.stage.top.size * 0.7;

function goTo(box, stage = view.stage) {
  showTab("graph");
  if (stage !== view.stage) showStage(stage);
  if (!box) return;
  const wasNear = visible(box) === box && overlap(box, visibleArea(0)) && camera.scale >= LEGIBLE_SCALE;
  for (const outer of ancestors(box)) view.open.add(outer.key);
  rearrange();
  if (!wasNear) frame(box, LEGIBLE_SCALE);
  select(box);
}

const goToKernel = (id) => goTo(built(stages.at(-1)).byKernel.get(id), stages.at(-1));
const goToNode = (name, stage) => goTo(boxOfNode(built(stage), name), stage);

function showChanges() {
  const { marks } = view.stage.top;
  const counts = MARKS.filter((mark) => marks[mark]).map((mark) =>
    html("span", { class: mark }, `${counted(marks[mark])} ${mark}`),
  );
  const hasNext = view.stage.boxes.some((box) => box.mark);
  refill(byId("changes"), counts, hasNext && link("Next", goToNextChange));
  byId("changes").hidden = !counts.length;
}

function goToNextChange() {
  const { boxes } = view.stage;
  const last = boxes.indexOf(view.selected);
  goTo(boxes.find((box, i) => box.mark && i > last) ?? boxes.find((box) => box.mark));
}

// The stages that changed nothing are stepped over.
function neighbour(direction) {
  let index = stages.indexOf(view.stage) + direction;
  while (stages[index] && !stages[index].changed) index += direction;
  return stages[index];
}

// The box nearest to the middle of the screen stays where it is, or else the selected one.
function anchorBox() {
  const area = visibleArea(0);
  if (view.selected && overlap(view.selected, area)) return view.selected;
  const distance = (box) =>
    Math.hypot(box.x + box.width / 2 - area.x - area.width / 2, box.y - area.y - area.height / 2);
  return shownBoxes(view.stage.top)
    .filter((box) => !box.plan)
    .sort((a, b) => distance(a) - distance(b))[0];
}

function showStage(stage) {
  if (!stage) return;
  const anchor = view.stage && anchorBox();
  view.stage = built(stage);
  view.selected &&= counterpart(stage, view.selected);
  view.matches.clear();
  const moved = anchor && counterpart(stage, anchor);
  for (const box of [view.selected, moved])
    for (const outer of box ? ancestors(box) : []) view.open.add(outer.key);
  rearrange(anchor, moved ?? null);
  if (!moved) frame(stage.top, LEGIBLE_SCALE);
  byId("stage").selectedIndex = stages.indexOf(stage);
  byId("earlier").disabled = !neighbour(-1);
  byId("later").disabled = !neighbour(1);
  showChanges();
  showPanel();
}

function showTab(name) {
  for (const tab of ["graph", "profile"]) {
    byId(tab).hidden = tab !== name;
    byId(`show-${tab}`).setAttribute("aria-pressed", tab === name);
  }
  byId("stages").hidden = byId("colour").hidden = name !== "graph";
  if (name === "profile" && !byId("profile").firstChild) refill(byId("profile"), profileTab());
}

// Selects the nearest folded box in a direction.
function step(dx, dy) {
  const from = view.selected;
  if (!from) return select(anchorBox());
  const costOf = (box) => {
    const [x, y] = [box.x + box.width / 2 - from.x - from.width / 2, box.y - from.y];
    const along = x * dx + y * dy,
      across = Math.abs(x * dy + y * dx);
    return along > 1 && !box.plan ? along + across * (dy ? 0.3 : 3) : Infinity;
  };
  const next = shownBoxes(view.stage.top).reduce(
    (best, box) => (costOf(box) < costOf(best) ? box : best),
    from,
  );
  select(next);
}

// On a box that cannot be unfolded, it folds the one that holds it.
function toggleSelected() {
  const box = view.selected?.members ? view.selected : view.selected?.outer;
  if (box?.outer) toggle(box);
}

const keys = new Map(
  Object.entries({
    "/": () => searchField.select(),
    "[": () => showStage(neighbour(-1)),
    "]": () => showStage(neighbour(1)),
    "+": () => zoom(1.25),
    "=": () => zoom(1.25),
    "-": () => zoom(0.8),
    0: () => frame(view.stage.top, 0),
    n: goToNextChange,
    Enter: toggleSelected,
    Escape: closePanel,
    ArrowUp: () => step(0, -1),
    ArrowDown: () => step(0, 1),
    ArrowLeft: () => step(-1, 0),
    ArrowRight: () => step(1, 0),
  }),
);

function onKey(event) {
  const { key, target } = event;
  const isTaken =
    target === searchField ||
    (target.matches("select") && key.length > 1) ||
    (target.matches("button") && key === "Enter");
  if (isTaken || !keys.has(key) || (event.ctrlKey && !event.altKey) || event.metaKey || byId("graph").hidden)
    return;
  event.preventDefault();
  keys.get(key)();
}

function onClick(target) {
  const box = boxOfElement.get(target.closest(".box"));
  if (box && (unfoldsFreely(box) || box.plan || target.closest(".toggle"))) toggle(box);
  else select(box);
}

function connectControls() {
  const clicks = {
    "show-graph": () => showTab("graph"),
    "show-profile": () => showTab("profile"),
    earlier: keys.get("["),
    later: keys.get("]"),
    "zoom-in": keys.get("+"),
    "zoom-out": keys.get("-"),
    fit: keys.get("0"),
    fold: () => unfoldWhere(holdsMost),
    unfold: () => unfoldWhere(() => true),
    details: togglePanel,
  };
  for (const [id, click] of Object.entries(clicks)) byId(id).addEventListener("click", click);
  byId("stage").addEventListener("change", (event) => showStage(stages[event.target.selectedIndex]));
  byId("colour").addEventListener("change", (event) => {
    view.colour = event.target.value;
    select(view.selected);
  });
  addEventListener("keydown", onKey);
  Object.assign(camera, { moved: drawIfStale, clicked: onClick });
}

// As --fold and --around ask.
function showFirstView() {
  const depth = (box) => box.record.name.split("/").filter(Boolean).length;
  unfoldWhere(model.fold ? (box) => model.fold < 0 || depth(box) < model.fold : holdsMost);
  const [first] = find(model.around ?? "").found;
  if (first) goTo(first.box, first.stage);
}

// A notebook may lay the page out while it has no size. After that, the middle of the view stays the middle.
function followSize() {
  let width = canvas.clientWidth;
  new ResizeObserver(() => {
    const before = width;
    if (!canvas.clientWidth) return;
    width = canvas.clientWidth;
    if (!before) showFirstView();
    else if (width !== before) moveCamera(camera.x + (width - before) / 2, camera.y);
    if (before && view.selected) bringIntoView(view.selected);
    drawIfStale();
  }).observe(byId("viewport"));
}

function start() {
  document.title = byId("name").textContent = model.name;
  refill(
    byId("stage"),
    stages.map((stage) =>
      html(
        "option",
        { class: stage.changed ? "" : "faint" },
        stage.title,
        stage.changed ? "" : " (no change)",
      ),
    ),
  );
  byId("tabs").hidden = !model.profile;
  byId("colour").value = view.colour = totalSeconds ? "time" : "operator";
  if (!totalSeconds)
    Object.assign(byId("colour").options[1], { disabled: true, text: "By time (needs a profile)" });
  document.body.classList.toggle("with-panel", model.problem.length > 0);
  connectControls();
  showStage(
    stages.findLast((stage) => model.after && [stage.name, stage.pass].includes(model.after)) ??
      stages.at(-1),
  );
  showFirstView();
  followSize();
}

start();
