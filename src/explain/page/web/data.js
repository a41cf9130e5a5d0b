// Reads the model's data, as store.h describes it, and indexes the plan and the profile.

function unpack(entries) {
  const values = [];
  const at = (reference) => (reference < 0 ? -1 - reference : values[reference]);
  for (const entry of entries) {
    if (Array.isArray(entry)) {
      values.push(entry.map(at));
    } else if (entry && typeof entry === "object") {
      const [[keys, items]] = Object.entries(entry);
      values.push(Object.fromEntries(values[keys].map((key, i) => [key, at(items[i])])));
    } else {
      values.push(entry);
    }
  }
  return values.at(-1);
}

const byId = (id) => document.getElementById(id);
const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
const distinct = (items) => [...new Set(items)];

function append(lists, key, item) {
  if (!lists.has(key)) lists.set(key, []);
  lists.get(key).push(item);
}

// Names come from the model, so they are keys of Maps and never of objects.
const model = unpack(JSON.parse(byId("data").textContent));
const kernels = new Map((model.plan?.kernels ?? []).map((kernel) => [kernel.id, kernel]));
const kernelsOfNode = new Map();
for (const kernel of kernels.values()) for (const name of kernel.nodes) append(kernelsOfNode, name, kernel);

const totalSeconds = sum(model.seconds, (seconds) => seconds);
const profileRows = new Map(
  (model.profile?.kernels ?? [])
    .filter((row) => row.program === model.profile.program)
    .map((row) => [row.id, row]),
);

// A kernel's time is shared among its ONNX nodes by their estimated cost.
const secondsOfNode = new Map();
for (const kernel of kernels.values()) {
  kernel.nodes.forEach((name, i) => {
    const share = profileRows.get(kernel.id)?.node_shares[i] ?? 1 / kernel.nodes.length;
    secondsOfNode.set(name, (secondsOfNode.get(name) ?? 0) + share * (model.seconds[kernel.id] ?? 0));
  });
}
