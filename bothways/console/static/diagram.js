// The systems and the routes between them, and the chart of a direction's recent work.

import { count, h, span } from "./dom.js";

const [HIGH, ROW, LANE] = [48, 76, 44];
// On a phone a route's label has no room for its state, which its colour and its card still give.
const sizes = () => (innerWidth < 640 ? { box: 90, gap: 230, letters: 9, terse: true } : { box: 150, gap: 420, letters: 15 });
const TONES = { "in step": "good", working: "busy", waiting: "busy", "needs attention": "warn", offline: "bad", halted: "bad" };

export const tone = (route, state) => (state.running && TONES[route.health]) || "idle";
const short = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** Each system stands one column to the right of the first that leads to it. */
function columns(routes) {
  const column = new Map();
  for (const { systems: [from, to] } of routes) {
    if (!column.has(from)) column.set(from, column.has(to) ? column.get(to) - 1 : 0);
    if (!column.has(to)) column.set(to, column.get(from) + 1);
  }
  const used = [...new Set(column.values())].sort((a, b) => a - b);
  return used.map((at) => [...column.keys()].filter((name) => column.get(name) === at));
}

/** Each end of a line has its own height on its side of the box, or it would seem to own another line's arrowhead. */
function anchors(lines) {
  const ends = lines.flatMap(({ ends: [from, to], lane }) => [{ own: from, other: to, lane }, { own: to, other: from, lane }]);
  for (const side of Map.groupBy(ends, ({ own, other }) => `${own.x} ${own.y} ${other.x < own.x}`).values()) {
    const step = Math.min(24, (HIGH - 8) / side.length);
    side.sort((a, b) => a.other.y - b.other.y || a.lane - b.lane);
    side.forEach((end, at) => (end.y = end.own.y + (at - (side.length - 1) / 2) * step));
  }
  return lines.map((_, at) => [ends[2 * at].y, ends[2 * at + 1].y]);
}

function edge({ route, ends: [from, to], lane }, [y1, y2], state) {
  const { box, letters, terse } = sizes();
  // Between two systems of one column, or within one system, the route loops out to the right.
  const loop = from.x === to.x;
  const way = to.x < from.x ? -1 : 1;
  const [x1, x2] = [from.x + way * (box / 2 + 6), to.x + (loop ? 1 : -way) * (box / 2 + 6)];
  const [middle, bend] = [loop ? x1 + 130 : (x1 + x2) / 2, lane * LANE];
  const head = (x, y, towards) => h("path.head", { d: `M${x} ${y}l${-9 * towards} -5v10z` });
  const flowing = route.directions.some((each) => each.rate > 0);
  const [x, y] = [(x1 + x2 + 6 * middle) / 8, (y1 + y2) / 2 + 0.75 * bend];
  const label = terse ? short(route.route, letters) : `${short(route.route, letters)} · ${route.health}`;
  const wide = label.length * 7 + 22;
  return h(
    `g.edge.${tone(route, state)}${flowing ? ".flowing" : ""}`,
    h("path.line", { d: `M${x1} ${y1}C${middle} ${y1 + bend} ${middle} ${y2 + bend} ${x2} ${y2}` }),
    head(x2, y2, loop ? -1 : way),
    route.two_way && head(x1, y1, -way),
    h("rect", { x: x - wide / 2, y: y - 12, width: wide, height: 24, rx: 12 }),
    h("text", { x, y }, label),
  );
}

export function diagram(state) {
  const { box, gap, letters } = sizes();
  const grid = columns(state.routes);
  const pairs = Map.groupBy(state.routes, (route) => route.systems.toSorted().join(" "));
  const row = Math.max(ROW, ...[...pairs.values()].map((routes) => routes.length * LANE + 8));
  const height = Math.max(...grid.map((names) => names.length)) * row;
  const places = new Map(
    grid.flatMap((names, at) => names.map((name, down) => [name, { x: box / 2 + 2 + at * gap, y: ((down + 0.5) * height) / names.length }])),
  );
  const ends = (route) => route.systems.map((name) => places.get(name));
  const loops = state.routes.map(ends).some(([from, to]) => from.x === to.x);
  const width = box + 4 + (grid.length - 1) * gap + (loops ? 230 : 0);
  const lines = [...pairs.values()].flatMap((routes) => routes.map((route, at) => ({ route, ends: ends(route), lane: at - (routes.length - 1) / 2 })));
  const edges = anchors(lines).map((heights, at) => edge(lines[at], heights, state));
  const boxes = [...places].map(([name, { x, y }]) =>
    h("g.system", h("rect", { x: x - box / 2, y: y - HIGH / 2, width: box, height: HIGH, rx: 10 }), h("text", { x, y }, short(name, letters))),
  );
  const label = state.routes.map((route) => `${route.systems.join(route.two_way ? " with " : " to ")}: ${route.health}`).join("; ");
  return h("svg.diagram", { viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": label }, edges, boxes);
}

export function chart(history, step, top) {
  const bars = history.map((value, at) => (value ? `M${at + 0.1} 40v${-Math.max(2, (38 * value) / top)}h.8V40z` : "")).join("");
  const past = span(history.length * step);
  const label = `${count(history.reduce((sum, value) => sum + value), "node")} changed in the last ${past}`;
  return [
    h("svg.chart", { viewBox: `0 0 ${history.length} 40`, preserveAspectRatio: "none", role: "img", "aria-label": label }, h("path", { d: bars })),
    h("div.spread.small.muted", h("span", `${past} ago`), h("span", `peak ${(Math.max(...history) / step).toFixed(1)}/s`), h("span", "now")),
  ];
}
