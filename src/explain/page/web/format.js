// Makes elements, and words for numbers and operators. Text goes into text nodes and never through a parser.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("canvas").namespaceURI, tag), attributes, children);
const breakable = (text) => (text?.split?.(/(?<=\/)/) ?? [text]).map((piece) => [piece, html("wbr", {})]);
const faint = (...texts) => html("span", { class: "faint" }, texts.map(breakable));
const link = (text, click) => html("button", { class: "link", click }, breakable(text));

function refill(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

// The first few, and a link that adds more.
function firstOf(items, show, most = 8, tag = "div") {
  const more = () => rest.replaceWith(...firstOf(items.slice(most), show, 200, tag));
  const button = link(`${counted(items.length - most)} more`, more);
  const rest = html(tag, {}, tag === "tr" ? html("td", {}, button) : button);
  return items.length > most + 2 ? [...items.slice(0, most).map(show), rest] : items.map(show);
}

function counted(count, noun) {
  return count.toLocaleString("en") + (noun ? ` ${noun}${count === 1 ? "" : "s"}` : "");
}

const rounded = (number) => (number >= 100 ? number.toFixed(0) : String(+number.toPrecision(3)));

function scaled(amount, step, units) {
  let unit = 0;
  for (; amount >= step && unit < units.length - 1; unit++) amount /= step;
  return `${rounded(amount)} ${units[unit]}`.trim();
}

const asTime = (seconds) => scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]);
const asBytes = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);
const asFlops = (flops) => scaled(flops, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]);
const asValues = (count) =>
  count < 1e6 ? counted(count, "value") : `${scaled(count / 1e6, 1000, ["million", "billion"])} values`;
const asShare = (share) => `${(100 * share).toFixed(1)}%`;
const timeAndShare = (seconds) => `${asTime(seconds)} · ${asShare(seconds / totalSeconds)}`;

// A tensor's label is such as "float32[batch, 64, 56, 56] channels last".
const sizesOf = (tensor) => /\[(.*)\]/.exec(tensor.label)?.[1].split(/, (?![^(]*\))/) ?? [];
const elementsOf = (tensor) => sizesOf(tensor).reduce((count, size) => count * (+size || 1), 1);

function briefShape(tensor) {
  const type = tensor.label.split("[")[0];
  const shape = sizesOf(tensor)
    .map((size) => (size.includes(" ") ? `(${size})` : size))
    .join("×");
  return type === "float32" && shape ? shape : `${type} ${shape}`.trim();
}

// The first that matches counts.
const FAMILIES = [
  ["convolution", /Conv/],
  ["product", /MatMul|Gemm|Einsum|Attention|LSTM|GRU|RNN|MoE/],
  ["pooling", /Pool/],
  ["normalisation", /(?<!Random)Norm|Softmax|Reduce|LRN|ArgM|TopK|CumSum/],
  ["activation", /[Ee]lu|Sigmoid|Tanh|Clip|Swish|Mish|Softplus|Softsign|Erf/],
  ["quantisation", /uantize/],
  ["control", /^(If|Loop|Scan|transfer)$/],
  [
    "movement",
    /shape|Shape|Transpose|queeze|Concat|Split|Slice|Gather|Scatter|Expand|Flatten|Tile|Pad|Cast|Identity|Constant|Range|Resize|Size|Sequence/,
  ],
  ["arithmetic", /./],
];
const familyOf = (op) => FAMILIES.find(([, pattern]) => pattern.test(op))?.[0] ?? "plain";
const legend = (families) => families.map((family) => html("span", { class: `swatch ${family}` }, family));
