const REACH = 24;

// Everything is built from nodes and never from markup, so that users' text stays text.
function filled(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children.flat(2).filter((child) => child !== null));
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const label = (text, x, y, anchor = "middle", more = {}) => svg("text", { x, y, "text-anchor": anchor, ...more }, text);
const scale = (low, high, start, end) => (value) => start + ((value - low) / (high - low || 1)) * (end - start);

function ticks(low, high) {
  const rough = (high - low || 1) / 6;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => +((first + at) * step).toPrecision(12));
}

// The points that all cells share, and those of this cell's largest errors that are not among them.
function pointsOf(study, cell) {
  const points = study.measured.map((measured, at) => ({
    id: study.ids[at],
    measured,
    predicted: cell.predicted[at],
    external: at >= study.tested,
  }));
  for (const point of cell.worst) points[point.position ?? points.length] = point;
  return points.filter((point) => point.predicted !== null);
}

function scatter(study, cell) {
  const points = pointsOf(study, cell);
  const values = points.flatMap((point) => [point.measured, point.predicted]);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const margin = 0.05 * (most - least) || 1;
  const [low, high] = [least - margin, most + margin];
  const [left, right, top, bottom] = [58, 374, 6, 322];
  const [x, y] = [scale(low, high, left, right), scale(low, high, bottom, top)];
  const axes = ticks(low, high).map((tick) => [
    svg("path", { class: "grid", d: `M${x(tick)} ${top}V${bottom}M${left} ${y(tick)}H${right}` }),
    label(tick, x(tick), bottom + 16),
    label(tick, left - 6, y(tick) + 4, "end"),
  ]);
  const place = (point) => ({ cx: x(point.measured), cy: y(point.predicted) });
  const r = points.length > 200 ? 2.4 : 3.6;
  const ring = svg("circle", { class: "chosen", r: r + 4, visibility: "hidden" });
  const name = "Predicted against measured. Left and right go through the samples, up and down by their error.";
  const plot = svg(
    "svg",
    { class: "scatter", viewBox: "0 0 384 362", role: "application", tabindex: 0, "aria-label": name },
    axes,
    svg("rect", { class: "frame", x: left, y: top, width: right - left, height: bottom - top }),
    svg("path", { class: "diagonal", d: `M${left} ${bottom}L${right} ${top}` }),
    points.map((point) => svg("circle", { class: point.external ? "external" : "test", ...place(point), r })),
    ring,
    label(`Measured ${study.quantity}`, (left + right) / 2, bottom + 35),
    label(`Predicted ${study.quantity}`, -(top + bottom) / 2, 12, "middle", { transform: "rotate(-90)" }),
  );
  const readout = html("p", { class: "readout on-screen", role: "status" }, "Point at a dot, or use the arrow keys.");
  let chosen;
  function choose(point) {
    chosen = point;
    filled(ring, { ...place(point), visibility: "visible" }, []);
    readout.textContent = `${point.id}: measured ${point.measured}, predicted ${point.predicted}${point.external ? " (external)" : ""}`;
  }

  function chooseNearest(event) {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
    const distance = (point) => Math.hypot(x(point.measured) - at.x, y(point.predicted) - at.y);
    const nearest = points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
    if (nearest !== chosen && distance(nearest) < REACH) choose(nearest);
  }
  for (const type of ["pointermove", "pointerdown"]) plot.addEventListener(type, chooseNearest);

  const ordered = (key) => [...points].sort((a, b) => key(a) - key(b));
  const [byValue, byError] = [ordered((p) => p.measured), ordered((p) => -Math.abs(p.predicted - p.measured))];
  const moves = { ArrowRight: [byValue, 1], ArrowLeft: [byValue, -1], ArrowDown: [byError, 1], ArrowUp: [byError, -1] };
  plot.addEventListener("keydown", (event) => {
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    const [order, step] = moves[event.key];
    event.preventDefault();
    choose(order[order.indexOf(chosen) + step] ?? chosen ?? order[0]);
  });
  return { nodes: [plot, readout], choose };
}

function confusion(study, cell) {
  // Many names do not fit side by side, so the columns then carry the rows' numbers.
  const numbered = study.classes.join("").length > 36;
  const head = study.classes.map((name, at) => html("th", { title: name }, numbered ? at + 1 : name));
  const rows = cell.confusion.map((counts, at) => {
    const total = counts.reduce((sum, count) => sum + count, 0) || 1;
    const shaded = counts.map((count) => {
      const style = `background:rgb(0 114 178/${count / total});color:${count > 0.7 * total ? "#fff" : "inherit"}`;
      return html("td", { style }, count || "·");
    });
    return html("tr", {}, html("th", {}, (numbered ? `${at + 1} ` : "") + study.classes[at]), shaded);
  });
  const thead = html("thead", {}, html("tr", {}, html("th", {}), head));
  const table = html("table", { class: study.classes.length > 8 ? "confusion dense" : "confusion" }, thead, html("tbody", {}, rows));
  return html("div", { class: "scroll" }, table);
}

function bandStrip(study, selection) {
  const [low, high] = study.span;
  const [left, right, top, bottom] = [20, 458, 4, 60];
  const [x, y] = [scale(low, high, left, right), scale(0, 1, bottom - 3, top + 3)];
  const marks = selection.marks.map(([first, last, share]) =>
    svg("rect", { class: "band", x: x(first) - 0.7, y: top, width: x(last) - x(first) + 1.4, height: bottom - top, opacity: 0.6 * share }),
  );
  const curve = study.spectrum.map((part) => "M" + part.map(([nm, level]) => `${x(nm)} ${y(level)}`).join("L"));
  return svg(
    "svg",
    { class: "strip", viewBox: "0 0 480 97", role: "img", "aria-label": "Selected bands on the mean spectrum" },
    marks,
    svg("path", { class: "spectrum", d: curve.join("") }),
    svg("path", { class: "frame", d: `M${left} ${bottom}H${right}` }),
    ticks(low, high).map((tick) => label(tick, x(tick), bottom + 15)),
    label("Wavelength (nm)", (left + right) / 2, bottom + 32),
  );
}
