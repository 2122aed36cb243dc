// A line over time, drawn by uPlot, and the small one for tables.
import { h, svg } from "./dom.js";
import * as format from "./format.js";

const FONT = "12px system-ui, sans-serif";
const live = new Set();
let pointer;
addEventListener("mousemove", (event) => (pointer = event));
const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => live.forEach(({ plot }) => plot.redraw()));

/** Frees the charts that have left the page. */
export function sweepCharts() {
  for (const each of [...live].filter(({ plot }) => !plot.root.isConnected)) {
    each.observer.disconnect();
    each.plot.destroy();
    live.delete(each);
  }
}

/**
 * `lines` have `values`, a `colour` and perhaps `dashed`. `spans` are shaded and `marks` are upright lines.
 * If the first two lines are an `edge`, the low one and the high one, the band between them is filled.
 * `describe(place)` gives the text for a point. Returns the element, whose `update(lines)` takes new values.
 */
export function chart({ label, times, step, lines, limits, show, describe, spans = [], marks = [], height = 170 }) {
  const tip = h("div.tip", { hidden: true });
  const element = h("div.chart", { role: "img", "aria-label": label, style: { height: `${height}px` } }, tip);
  const axis = {
    stroke: colour("muted"),
    font: FONT,
    ticks: { show: false },
    grid: { stroke: colour("grid"), width: 1 },
  };
  const end = Math.max(times.at(-1) + 1, Math.min(times.at(-1) + 1.5 * step, Date.now() / 1000));
  const middles = times.map((time, place) => (time + (times[place + 1] ?? end)) / 2);
  const data = (each) => [middles, ...each.map((line) => line.values)];
  const options = {
    width: 0,
    height,
    padding: [10, 20, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: { x: { range: [times[0], end] }, y: { range: () => limits } },
    axes: [
      { ...axis, size: 26, space: 70, grid: { show: false }, values: timeLabels },
      { ...axis, size: 46, space: 32, values: (_, ticks) => ticks.map(show) },
    ],
    series: [{}, ...lines.map(lineOptions)],
    bands: lines[0].edge ? [{ series: [2, 1], fill: colour("band") }] : [],
    hooks: {
      drawAxes: [(plot) => annotate(plot, spans, marks, end)],
      setCursor: [
        ({ cursor }) => {
          tip.hidden = cursor.idx == null;
          if (!tip.hidden) tip.textContent = `${format.when(times[cursor.idx])} · ${describe(cursor.idx)}`;
        },
      ],
    },
  };
  const plot = new uPlot(options, data(lines), element);
  const observer = new ResizeObserver(() => {
    plot.setSize({ width: element.clientWidth, height });
    requestAnimationFrame(() => followPointer(plot));
  });
  observer.observe(element);
  live.add({ plot, observer });
  return Object.assign(element, { update: (changed) => plot.setData(data(changed)) });
}

/** A chart that is drawn again under a resting pointer gets no event, so it would lose its tip. */
function followPointer(plot) {
  if (!pointer || !plot.over.contains(document.elementFromPoint(pointer.x, pointer.y))) return;
  const { left, top } = plot.over.getBoundingClientRect();
  plot.setCursor({ left: pointer.x - left, top: pointer.y - top });
}

function lineOptions({ colour: name, dashed, edge }) {
  if (edge) return { width: 0, points: { show: false } };
  // A point between two gaps has no line, so it is drawn as a dot.
  const lonely = (plot, line) => {
    const values = plot.data[line];
    return [...values.keys()].filter((at) => values[at] != null && values[at - 1] == null && values[at + 1] == null);
  };
  return {
    stroke: colour(name),
    width: dashed ? 1.25 : 2,
    dash: dashed ? [4 * devicePixelRatio, 4 * devicePixelRatio] : undefined,
    points: { show: false, filter: dashed ? null : lonely, size: 5, fill: colour(name) },
  };
}

function timeLabels(plot, ticks, axis, space, step) {
  return ticks.map((time) => (step >= 86400 || format.hour(time) === "00:00" ? format.day(time) : format.hour(time)));
}

function annotate(plot, spans, marks, end) {
  const { ctx, bbox } = plot;
  const x = (time) => Math.max(bbox.left, plot.valToPos(Math.min(time, end), "x", true));
  ctx.save();
  for (const span of spans) {
    ctx.fillStyle = colour("bad-wash")();
    ctx.fillRect(x(span.from), bbox.top, Math.max(x(span.to ?? end) - x(span.from), 2), bbox.height);
  }
  ctx.font = `${11 * devicePixelRatio}px system-ui, sans-serif`;
  ctx.textAlign = "right";
  ctx.textBaseline = "middle";
  marks
    .filter(({ time }) => time > plot.scales.x.min)
    .forEach(({ time, label }, place) => {
      ctx.fillStyle = colour("muted")();
      ctx.fillRect(x(time), bbox.top, devicePixelRatio, bbox.height);
      const [gap, width] = [5 * devicePixelRatio, ctx.measureText(label).width];
      const right = x(time) - gap - width < bbox.left ? x(time) + gap + width : x(time) - gap;
      ctx.fillText(label, right, bbox.top + bbox.height / 2 + place * 14 * devicePixelRatio);
    });
  ctx.restore();
}

/** Scores from 0 to 1. The scale reaches down to 0.5 at least, so that a wobble looks like one. */
export function sparkline(values, kind) {
  const [width, height] = [132, 28];
  const lowest = Math.min(0.5, ...values.filter((value) => value != null));
  const path = values.map((value, place) => {
    if (value == null) return "";
    const point = `${(4 + (place / (values.length - 1)) * (width - 8)).toFixed(1)} ${(5 + ((1 - value) / (1 - lowest)) * (height - 10)).toFixed(1)}`;
    return values[place - 1] == null ? `M${point}h0` : `L${point}`;
  });
  const attributes = { viewBox: `0 0 ${width} ${height}`, width, height, role: "img", "aria-label": "Score by hour" };
  return svg(
    `svg.sparkline.${kind}`,
    attributes,
    svg("rect", { width, height, rx: 5 }),
    svg("path", { d: path.join("") }),
  );
}
