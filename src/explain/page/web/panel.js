// The panel: what there is to know of the selected box, or of the stage and the model when there is none.

const item = (...children) => html("div", { class: "item" }, children);
const line = (...children) => html("div", {}, children);
const section = (title, children) => children.length > 0 && [html("h3", {}, title), children];
const boxLink = (box, text = box.record.name || titleOf(box)) => link(text, () => goTo(box));
const kernelLink = (id, text = `kernel ${id}`) => link(text, () => goToKernel(id));

// Those with no value are left out.
function facts(...pairs) {
  const known = pairs.filter(([, value]) => value && value.length !== 0);
  return (
    known.length > 0 &&
    html(
      "dl",
      {},
      known.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]),
    )
  );
}

function tensorItem(tensor, ends, word) {
  const boxes = distinct(ends.map((leaf) => kernelBoxOf(leaf) ?? leaf));
  const detail = ({ record }) =>
    record.kind === "kernel"
      ? `kernel ${record.kernel}`
      : record.op === record.kind
        ? record.kind
        : record.short;
  return item(
    line(tensor.label, !word && tensor.note && ` = ${tensor.note}`),
    line(faint(tensor.name)),
    firstOf(
      boxes,
      (box) =>
        line(
          faint(word, " "),
          boxLink(box, titleOf(box)),
          " ",
          detail(box) !== titleOf(box) && faint(detail(box)),
        ),
      2,
    ),
  );
}

function tensorSections(box) {
  const { stage } = view;
  const { inputs, weights, outputs } = tensorsOf(stage, box);
  return [
    section(
      "Inputs",
      firstOf(inputs, (tensor) => tensorItem(tensor, [stage.makers.get(tensor)], "from")),
    ),
    section(
      "Outputs",
      firstOf(outputs, (tensor) => tensorItem(tensor, stage.readers.get(tensor), "to")),
    ),
    section(
      `Weights: ${asValues(sum(weights, elementsOf))}`,
      firstOf(weights, (tensor) => tensorItem(tensor, [], ""), 4),
    ),
  ];
}

// Operands with the same hint and reason share a line. Only those that may bypass the cache are named.
function cacheHints({ inputs, outputs }) {
  const words = {
    keep: "kept in cache",
    stream: "bypasses the cache",
    "by-size": "bypasses the cache when large",
  };
  const alike = new Map();
  for (const operand of [...inputs, ...outputs])
    append(alike, `${words[operand.cache]}: ${operand.reason}`, operand);
  return [...alike].map(([hint, operands]) => {
    const names = distinct(operands.map(({ name }) => name));
    const shown = operands[0].cache !== "keep" && firstOf(names, (name) => line(faint(name)), 1);
    return html("div", { class: "hint", title: names.join("\n") }, hint, shown);
  });
}

function kernelSection(kernel) {
  const row = profileRows.get(kernel.id);
  const nodeLink = (name, i) =>
    line(
      link(kernel.operators[i], () => goToNode(name, stages[0])),
      " ",
      faint(name),
    );
  const fusion = [
    kernel.nodes.length > 1 && line("so that what passes between its nodes need not go to memory"),
    kernel.registers.length > 0 && line(`in registers: ${kernel.registers.join(", ")}`),
    kernel.epilogue.length > 0 && line(`on each block in cache: ${kernel.epilogue.join(", ")}`),
  ];
  const list = facts(
    ["Algorithm", `${kernel.kind}: ${kernel.algorithm}`],
    ["Time", totalSeconds > 0 && timeAndShare(model.seconds[kernel.id] ?? 0)],
    ["Speed", row?.bound && `${asShare(row.efficiency)} of the ceiling, bound by ${row.bound}`],
    ["Work", asFlops(kernel.flops)],
    ["Traffic", asBytes(kernel.bytes)],
    ["Fused", fusion.filter(Boolean)],
    [
      "Ends here",
      distinct(kernel.outputs.map((output) => output.stored_because)).map((reason) =>
        line(`because ${reason}`),
      ),
    ],
    ["Placement", `${kernel.device}: ${kernel.placed_because ?? "the device that was asked for"}`],
    ["Cache hints", cacheHints(kernel)],
    ["Nodes", firstOf(kernel.nodes.map(nodeLink), (element) => element, 6)],
  );
  return section(kernelLink(kernel.id, `Kernel ${kernel.id}`), [list]);
}

function kernelSections(box) {
  const own = kernelBoxOf(box);
  if (isPort(box) || box.record.op === "transfer" || !model.plan) return [];
  if (own) return kernels.has(own.record.kernel) ? kernelSection(kernels.get(own.record.kernel)) : [];
  if (isModule(box)) return costliestKernels(box);
  const found = kernelsOfNode.get(box.record.name) ?? [];
  if (found.length) return firstOf(found, (kernel) => line(kernelSection(kernel)), 1);
  return section("Kernel", [faint("None: it is worked out when the model is loaded, or nothing needs it.")]);
}

function costliestKernels(box) {
  const ofLeaf = (leaf) =>
    kernels.get(kernelBoxOf(leaf)?.record.kernel) ?? kernelsOfNode.get(leaf.record.name) ?? [];
  const cost = (kernel) => (totalSeconds ? (model.seconds[kernel.id] ?? 0) : kernel.flops);
  const found = distinct(leavesOf(box).flatMap(ofLeaf)).sort((a, b) => cost(b) - cost(a));
  const show = (kernel) =>
    item(
      line(kernelLink(kernel.id, kernel.name)),
      faint((totalSeconds ? timeAndShare : asFlops)(cost(kernel))),
    );
  return section(
    `${counted(found.length, "kernel")}, by ${totalSeconds ? "time" : "work"}`,
    firstOf(found, show, 4),
  );
}

// What an op has lost and gained in this pass.
function changeSection(box) {
  if (box.mark === "added")
    return html("p", {}, html("span", { class: "added" }, `Added by ${view.stage.pass}`));
  if (box.mark !== "changed") return [];
  const earlier = built(stages[stages.indexOf(view.stage) - 1]);
  const traits = (leaf) => [
    leaf.record.heading,
    ...leaf.record.operands.map((tensor) => `reads ${tensor.name}, ${tensor.label}`),
    ...leaf.record.results.map((tensor) => `gives ${tensor.label}`),
    kernelBoxOf(leaf) ? `in kernel ${kernelBoxOf(leaf).record.kernel}` : "in no kernel",
  ];
  const before = traits(
    earlier.boxes.find(({ record }) => record.heading && record.node === box.record.node) ?? box,
  );
  const after = traits(box);
  const only = (these, others) =>
    distinct(these)
      .filter((trait) => !others.includes(trait))
      .map((trait) => line(breakable(trait)));
  const [lost, gained] = [only(before, after), only(after, before)];
  const otherwise = faint(
    "It reads another tensor of the same name and shape, or has a new cache hint or place in memory.",
  );
  return section(html("span", { class: "changed" }, `Changed by ${view.stage.pass}`), [
    lost.length || gained.length ? facts(["Before", lost], ["After", gained]) : otherwise,
  ]);
}

function boxPanel(box) {
  const { record } = box;
  const attributes = (record.attributes ?? []).map((text) => text.split(/=(.*)/s));
  const others = (record.sources ?? []).filter((name) => name !== record.name);
  return [
    line(
      ancestors(box)
        .slice(1)
        .map((outer) => [boxLink(outer, titleOf(outer)), faint(" › ")]),
    ),
    html("h2", {}, titleOf(box)),
    html("p", {}, faint(record.name)),
    record.problem && html("p", { class: "problem" }, `Not supported: ${record.problem}`),
    facts(
      ["Holds", isModule(box) && record.contents],
      ["Time", record.kind !== "kernel" && box.seconds > 0 && timeAndShare(box.seconds)],
      ["Computes", record.heading ?? (record.kind === "node" && leavesOf(box).map(titleOf).join(", "))],
      ["Also from", firstOf(others, (name) => line(faint(name)), 2)],
      ...attributes,
    ),
    changeSection(box),
    record.kind === "kernel"
      ? [kernelSections(box), tensorSections(box)]
      : [tensorSections(box), kernelSections(box)],
  ];
}

function changeSections(stage) {
  const show = (box) =>
    line(boxLink(box, box.record.heading?.split(" ")[0] ?? box.record.op), " ", faint(box.record.name));
  const removal = ({ op, name }) =>
    line(
      link(op, () => goToNode(name, stages[stages.indexOf(stage) - 1])),
      " ",
      faint(name),
    );
  return MARKS.map((mark) => {
    const list =
      mark === "removed"
        ? firstOf(stage.removed, removal, 6)
        : firstOf(
            stage.boxes.filter((box) => box.mark === mark),
            show,
            6,
          );
    return section(html("span", { class: mark }, `${counted(stage.top.marks[mark] ?? 0)} ${mark}`), list);
  });
}

function stageSentence(stage) {
  if (stage === stages[0]) return "The ONNX graph, as the file has it.";
  if (stage === stages[1])
    return "Each ONNX node, spelled in the compiler's few ops. The passes start from here.";
  if (stage.isFinal) return "What runs. Each kernel is one or more ONNX nodes, fused.";
  return stage.changed ? "The graph after this pass." : "This pass changed nothing.";
}

// The model's own, and not those of a branch or a loop. Those that are always in sight come first.
function portList(kind) {
  const isNested = (box) => ancestors(box).some((outer) => outer.outer && outer.record.kind === "graph");
  const ports = view.stage.boxes.filter((box) => box.record.kind === kind && !isNested(box));
  ports.sort((a, b) => !!a.outer.outer - !!b.outer.outer);
  return firstOf(ports, (box) => item(line(boxLink(box)), faint(tensorOfPort(box)?.label ?? "unused")), 4);
}

const adviceSection = (report) =>
  section(
    "What you could do",
    (report?.advice ?? []).map(({ text }) => item(text)),
  );

function overviewPanel() {
  const { stage } = view,
    { plan, about } = model;
  const sizes = firstOf(Object.entries(plan?.sizes ?? {}), ([name, size]) => line(`${name} = ${size}`), 4);
  return [
    html("h2", {}, stage.title),
    html("p", { class: "faint" }, stageSentence(stage)),
    model.problem.length > 0 &&
      html(
        "div",
        { class: "problem" },
        html("p", {}, "There are no kernels to show:"),
        model.problem.map((text) => line(text)),
      ),
    changeSections(stage),
    section(model.name, [
      facts(
        ["Kernels", plan && counted(kernels.size)],
        ["Time", totalSeconds > 0 && `${asTime(totalSeconds)} a run`],
        ["Work", plan && asFlops(plan.flops)],
        ["Traffic", plan && asBytes(plan.bytes)],
        ["At sizes", sizes],
        ["Weights", asValues(sum(tensorsOf(stage, stage.top).weights, elementsOf))],
        ["Producer", about.producer],
        ["Notes", about.doc],
      ),
    ]),
    section("Inputs", portList("input")),
    section("Outputs", portList("output")),
    adviceSection(model.profile ?? plan),
    section(
      "Metadata",
      firstOf(Object.entries(about.metadata), (pair) => facts(pair), 4),
    ),
    section(
      "Colours",
      view.colour === "time"
        ? [faint("The deeper the orange, the more time, beside the slowest box that is drawn.")]
        : legend(FAMILIES.map(([family]) => family).filter((family) => stage.top.families.has(family))),
    ),
    section("Keys", [
      facts(
        ["Click", "unfolds a module, and + a kernel"],
        ["Drag, wheel", "pan; with Ctrl the wheel zooms"],
        ["Arrows", "select the next box"],
        ["Enter", "folds or unfolds it"],
        ["Esc", "selects nothing"],
        ["[  ]", "step through the passes"],
        ["n", "goes to the next change"],
        ["+  −  0", "zoom in, out, and to fit"],
        ["/", "searches"],
      ),
    ]),
  ];
}

function showPanel() {
  const close = html("button", { id: "close", "aria-label": "Close", click: closePanel }, "×");
  refill(
    byId("panel"),
    (view.selected || document.body.classList.contains("with-panel")) && close,
    view.selected ? boxPanel(view.selected) : overviewPanel(),
  );
  byId("panel").scrollTop = 0;
}
