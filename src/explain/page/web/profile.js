// The profile's tab: a roofline plot, and tables that sort by any column.

// Each column is [title, a row's number, its text]. The first has no number, and restores the order.
function table(rows, columns, shareOf) {
  const body = html("tbody", {});
  const showRow = (row) =>
    html(
      "tr",
      { style: `--share: ${100 * shareOf(row)}%` },
      columns.map(([, number, text]) =>
        html("td", {}, !number ? text(row) : number(row) === null ? "–" : text(number(row), row)),
      ),
    );
  const sortBy = (number) =>
    refill(body, firstOf(number ? [...rows].sort((a, b) => number(b) - number(a)) : rows, showRow, 15, "tr"));
  sortBy(null);
  const heads = columns.map(([title, number]) =>
    html(
      "th",
      {},
      link(title, () => sortBy(number)),
    ),
  );
  return [html("div", { class: "table" }, html("table", {}, html("thead", {}, html("tr", {}, heads)), body))];
}

const chiefFamily = (row) => familyOf(built(stages.at(-1)).byKernel.get(row.id)?.record.op ?? "");

// A logarithmic axis that holds the values, from `start` to `end` in pixels.
function axis(values, start, end) {
  const low = Math.log10(values.reduce((a, b) => Math.min(a, b))) - 0.25;
  const high = Math.log10(values.reduce((a, b) => Math.max(a, b))) + 0.25;
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power++)
    for (const digit of high - low > 3 ? [1] : [1, 2, 5]) ticks.push(digit * 10 ** power);
  const [least, most] = [10 ** low, 10 ** high];
  const at = (value) => start + ((Math.log10(value) - low) / (high - low)) * (end - start);
  return { least, most, at, ticks: ticks.filter((tick) => tick >= least && tick <= most) };
}

// Bandwidth depends on how much a kernel touches, so there is a slope for the fastest and one for the slowest.
function roofline(rows) {
  const points = rows.filter((row) => row.executed_gflops > 0 && row.gbytes_per_second > 0);
  if (!points.length) return [];
  const intensity = (row) => row.executed_gflops / row.gbytes_per_second;
  const ceilings = (key) =>
    points
      .map((row) => row[key])
      .filter(Boolean)
      .sort((a, b) => a - b);
  const peak = ceilings("ceiling_gflops").at(-1),
    rates = ceilings("ceiling_gbytes_per_second");
  const slopes =
    peak && rates.length ? distinct([rates[0], rates.at(-1)].map((rate) => +rate.toPrecision(3))) : [];
  const [left, right, top, bottom] = [56, 810, 10, 350];
  const x = axis(
    [...points.map(intensity), ...slopes.flatMap((rate) => [peak / rate, peak / rate / 8])],
    left,
    right,
  );
  const y = axis(
    [...points.map((row) => row.executed_gflops), ...(peak ? [peak, peak / 8] : [])],
    bottom,
    top,
  );
  const text = (words, atX, atY, anchor) =>
    svg("text", { class: "caption", x: atX, y: atY, "text-anchor": anchor }, words);
  const roofs = slopes.map((rate, i) => {
    const first = Math.max(x.least, y.least / rate),
      middle = Math.sqrt((first * peak) / rate);
    const path = `M${x.at(first)} ${y.at(first * rate)}L${x.at(peak / rate)} ${y.at(peak)}H${right}`;
    const side = i ? -1 : 1;
    const name = text(
      `${rate} GB/s`,
      x.at(middle) + 8 * side,
      y.at(middle * rate) + 4 + 6 * side,
      i ? "end" : "start",
    );
    return [svg("path", { class: "roof", d: path }), name];
  });
  const dot = (row) =>
    svg(
      "circle",
      {
        class: chiefFamily(row),
        cx: x.at(intensity(row)),
        cy: y.at(row.executed_gflops),
        r: 2.5 + (28 * Math.sqrt(row.share)) / (1 + row.share),
        click: () => goToKernel(row.id),
      },
      svg(
        "title",
        {},
        `kernel ${row.id}: ${row.name}\n${timeAndShare(model.seconds[row.id])}\n${rounded(row.executed_gflops)} GFLOP/s, ${rounded(row.gbytes_per_second)} GB/s`,
      ),
    );
  const plot = svg(
    "svg",
    { id: "roofline", viewBox: "0 0 820 390", role: "img", "aria-label": "Roofline plot" },
    x.ticks.map((tick) => [
      svg("path", { class: "grid", d: `M${x.at(tick)} ${top}V${bottom}` }),
      text(rounded(tick), x.at(tick), bottom + 15, "middle"),
    ]),
    y.ticks.map((tick) => [
      svg("path", { class: "grid", d: `M${left} ${y.at(tick)}H${right}` }),
      text(rounded(tick), left - 6, y.at(tick) + 4, "end"),
    ]),
    text("FLOP per byte", (left + right) / 2, bottom + 34, "middle"),
    svg("g", { transform: "rotate(-90)" }, text("GFLOP/s", -(top + bottom) / 2, 12, "middle")),
    roofs,
    peak && text(`peak: ${rounded(peak)} GFLOP/s`, right - 4, y.at(peak) - 6, "end"),
    points.map(dot),
  );
  const note =
    "Each dot is a kernel that does arithmetic, and its size is its share of the time. The lines are what this machine can do, from its caches and from further out. A large dot far below them has most to gain.";
  return [html("p", { class: "faint" }, note), plot, line(legend(distinct(points.map(chiefFamily))))];
}

function profileTab() {
  const { profile } = model,
    rows = [...profileRows.values()];
  const timing = (seconds) => [
    ["Time a run", (row) => row[seconds] / profile.runs, asTime],
    ["Share", (row) => row.share, asShare],
  ];
  const share = (row) => row.share ?? 0;
  const memory = profile.memory.find((entry) => entry.program === profile.program);
  const kernelColumns = [
    [
      "Kernel",
      null,
      (row) => [kernelLink(row.id, row.name), " ", faint(`${row.id} · ${row.algorithm ?? row.kind}`)],
    ],
    ...timing("self_seconds"),
    ["GFLOP/s", (row) => row.executed_gflops, rounded],
    ["GB/s", (row) => row.gbytes_per_second, rounded],
    ["Of its ceiling", (row) => row.efficiency, (reached, row) => [faint(row.bound, " "), asShare(reached)]],
    ["To win", (row) => row.seconds_to_win && row.seconds_to_win / profile.runs, asTime],
  ];
  const moduleCell = (row) =>
    html(
      "div",
      { style: `padding-left: ${row.depth}em` },
      link(row.path, () => goToNode(row.path, stages.at(-1))),
    );
  return [
    html("h2", {}, `${asTime(totalSeconds)} a run`),
    html(
      "p",
      { class: "faint" },
      `The mean of ${counted(profile.runs, "run")}, in ${counted(rows.length, "kernel")}.`,
      profile.dropped_events > 0 &&
        ` ${counted(profile.dropped_events, "event")} did not fit and were left out.`,
    ),
    adviceSection(profile),
    section("Roofline", roofline(rows)),
    section("By kernel", table(rows, kernelColumns, share)),
    section(
      "By operator",
      table(profile.operators, [["Operator", null, (row) => row.op_type], ...timing("self_seconds")], share),
    ),
    profile.modules.length > 0 &&
      section(
        "By module",
        table(profile.modules, [["Module", null, moduleCell], ...timing("total_seconds")], share),
      ),
    memory &&
      section("Memory", [
        html(
          "p",
          {},
          `The workspace is ${asBytes(memory.workspace_bytes)}. At its peak, in `,
          kernelLink(memory.peak_kernel_id),
          `, ${asBytes(memory.peak_bytes)} is alive:`,
        ),
        table(
          memory.alive,
          [
            ["Tensor", null, (row) => row.name],
            ["Size", (row) => row.bytes, asBytes],
          ],
          (row) => row.bytes / memory.peak_bytes,
        ),
      ]),
  ];
}
