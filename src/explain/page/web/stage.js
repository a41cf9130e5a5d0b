// The stages of the compilation, each as a tree of boxes.
//
// A box's `record` is from groups.c, and stages share it. All have a kind, a name, a short name and perhaps an
// ONNX `op`. A group has `members`, `contents` in words, a `layout`, and `links` as [from, to, tensors] between
// its members and ports. A leaf has `operands`, `results` and a `mark`, and in the IR a `heading`, the id of
// its `node` and its ONNX `sources`.

const MARKS = ["added", "changed", "removed", "unsupported"];

const stages = model.stages.map((stage, index) => {
  const pass = stage.name.replace(/^\d+-/, "");
  return {
    ...stage,
    pass,
    title: ["As read", "Lowered"][index] ?? pass,
    isMarked: index > 1 && !!stage.changed,
  };
});
if (stages.length > 1)
  stages.push({ root: stages.at(-1).root, title: "Kernels", changed: 1, removed: [], isFinal: true });

const isModule = (box) => ["module", "section", "graph"].includes(box.record.kind);
// A kernel or a node unfolds only when the reader asks for it, unless it holds a branch or a loop's body.
const unfoldsFreely = (box) => isModule(box) || box.hasGraphs;
const isPort = (box) => ["input", "output"].includes(box.record.kind);
const tensorOfPort = ({ record }) => record.operands[0] ?? record.results[0];
const ancestors = (box) => (box.outer ? [...ancestors(box.outer), box.outer] : []);
const leavesOf = (box) => (box.members ? box.members.flatMap(leavesOf) : [box]);
const kernelBoxOf = (box) => box && (box.record.kind === "kernel" ? box : kernelBoxOf(box.outer));

// Within an ONNX node it is the IR's op, and anywhere else the model's own word.
function titleOf({ record, outer }) {
  if (record.kind === "kernel") return record.contents;
  if (record.heading && outer.record.kind === "node") return record.heading.split(" ")[0];
  return record.kind === "operator" || record.kind === "node" ? record.op : record.short;
}

function addLeaf(stage, box) {
  const { record } = box;
  for (const tensor of record.results) stage.makers.set(tensor, box);
  for (const tensor of record.operands) append(stage.readers, tensor, box);
  box.mark = record.mark === "unsupported" || stage.isMarked ? record.mark : null;
  if (box.mark) box.marks[box.mark] = 1;
  if (record.kind === "operator") box.families.set(familyOf(record.op), 1);
  if (record.kind !== "operator" || record.op === "transfer" || record.op === "Copy") return;
  // Each ONNX node's time goes to the first box that stands for it.
  for (const name of record.heading ? record.sources : [record.name]) {
    if (stage.byNode.has(name)) continue;
    stage.byNode.set(name, box);
    if (!kernelBoxOf(box)) box.seconds += secondsOfNode.get(name) ?? 0;
  }
}

function addMembers(stage, box) {
  box.members = box.record.members.map((record) => addBox(stage, record, box));
  box.hasGraphs = box.members.some((member) => member.hasGraphs || member.record.kind === "graph");
  box.size = sum(box.members, (member) => member.size);
  for (const member of box.members) {
    box.seconds += member.seconds;
    for (const mark in member.marks) box.marks[mark] = (box.marks[mark] ?? 0) + member.marks[mark];
    for (const [family, count] of member.families)
      box.families.set(family, (box.families.get(family) ?? 0) + count);
  }
  if (box.record.kind !== "kernel") return;
  stage.byKernel.set(box.record.kernel, box);
  box.seconds += model.seconds[box.record.kernel] ?? 0;
  box.families = new Map([[familyOf(box.record.op), 1]]);
}

// A box's key finds its like in another stage.
function addBox(stage, record, outer) {
  let key = `${record.kind} ${record.name} ${record.kind === "section" ? record.short : ""}`;
  key += record.heading ? record.node : record.kind === "graph" && outer ? outer.key : "";
  const box = { record, outer, key, size: 1, seconds: 0, marks: {}, families: new Map() };
  if (stage.byKey.has(key)) box.key += ` ${stage.boxes.length}`;
  stage.byKey.set(box.key, box);
  stage.boxes.push(box);
  if (record.members) addMembers(stage, box);
  else addLeaf(stage, box);
  return box;
}

// What a pass removed is counted in the modules that held it.
function markRemovals(stage) {
  for (const { name } of stage.removed) {
    const parts = name.split("/");
    for (let count = 1; count < parts.length; count++) {
      const module = stage.byKey.get(`module ${parts.slice(0, count).join("/")} `);
      if (module) module.marks.removed = (module.marks.removed ?? 0) + 1;
    }
  }
  if (stage.removed.length) stage.top.marks.removed = stage.removed.length;
}

function built(stage) {
  if (stage.top) return stage;
  for (const index of ["byKey", "byNode", "byKernel", "makers", "readers"]) stage[index] = new Map();
  stage.boxes = [];
  stage.top = addBox(stage, stage.root, null);
  markRemovals(stage);
  return stage;
}

// What crosses its border, and the weights that it reads. A kernel holds its own copy of a tensor that it stores.
function tensorsOf(stage, box) {
  const leaves = new Set(leavesOf(box));
  const operands = distinct([...leaves].flatMap((leaf) => leaf.record.operands));
  const results = [...leaves].flatMap((leaf) => leaf.record.results);
  return {
    inputs: operands.filter((tensor) => stage.makers.has(tensor) && !leaves.has(stage.makers.get(tensor))),
    weights: operands.filter((tensor) => !stage.makers.has(tensor)),
    outputs: results.filter((tensor) => stage.readers.get(tensor)?.some((reader) => !leaves.has(reader))),
  };
}

// The box of a stage that stands for an ONNX node, or else for the module that holds it.
function boxOfNode(stage, name) {
  const leaf = stage.byNode.get(name);
  if (leaf) return kernelBoxOf(leaf) ?? (leaf.outer.record.kind === "node" ? leaf.outer : leaf);
  const kernel = stage.byKernel.get(kernelsOfNode.get(name)?.[0].id);
  const holds = ({ record }) => record.kind === "module" && `${name}/`.startsWith(`${record.name}/`);
  return kernel ?? stage.boxes.findLast(holds);
}

const counterpart = (stage, box) => stage.byKey.get(box.key) ?? boxOfNode(stage, box.record.name);
