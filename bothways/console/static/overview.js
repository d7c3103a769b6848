// Whether the two sides agree, route by route, and what can be done to a whole route.

import { button, confirmed, link } from "./calls.js";
import { chart, diagram, tone } from "./diagram.js";
import { count, empty, h, moment, number, span, table } from "./dom.js";

function verdict(state) {
  const behind = state.routes.filter((route) => route.health !== "in step");
  const worst = ["bad", "warn", "idle", "busy"].find((each) => behind.some((route) => tone(route, state) === each));
  if (!state.running || state.trouble) return ["idle", state.trouble ? "Unknown" : "Stopped"];
  if (!behind.length) return ["good", "Everything is in step"];
  if (behind.length > 1) return [worst, `${behind.length} of ${state.routes.length} routes are not in step`];
  return [worst, `${behind[0].route}${behind[0].health === "needs attention" ? "" : " is"} ${behind[0].health}`];
}

function held(route, { side, system, nodes }) {
  const [body, other] = [{ route: route.route, side, nodes }, route.systems[1 - side]];
  const approve = () => confirmed("Delete them", `${count(nodes, "node")} will be deleted on ${system} too.`, "release", { ...body, undo: false });
  return h(
    "div.notice.warn.spread",
    h("span", h("strong", `${count(nodes, "node")} deleted on ${other}.`), ` That is over half of the route, so ${system} keeps them until you decide.`),
    h("div.buttons", button("Undo", "release", { ...body, undo: true }), h("button.danger", { onclick: approve }, "Approve")),
  );
}

function job(route) {
  const { kind, progress, differences, ended, error } = route.job;
  const found = progress.different ? `${number(progress.different)} different${kind === "repair" ? ", sent to be mended" : ""}` : ended ? "no differences" : "no differences so far";
  const result = kind === "replay"
    ? `${count(progress.events, "event")} queued, ${number(progress.to_read)} to be read again`
    : progress.skipped.length ? `not compared: ${progress.skipped.join("; ")}` : `${count(progress.nodes, "node")} compared, ${found}`;
  const rows = differences.flatMap(([path, facets]) => Object.entries(facets).map(([facet, values]) => [path, facet, ...values]));
  const style = error ? ".bad" : progress.different || progress.skipped?.length ? ".warn" : ended ? ".good" : "";
  const title = `${kind[0].toUpperCase()}${kind.slice(1)}${ended ? "" : " under way"}: `;
  const repair = ended && progress.different > 0 && kind !== "repair" && button("Repair", "verify", { route: route.route, repair: true });
  return h(
    `div.notice${style}`,
    h(
      "div.spread",
      h("span", h("strong", title), error || `${result}. `, !error && h("span.muted", moment(ended))),
      h("div.buttons", repair, button(ended ? "Close" : "Stop", "cancel", { route: route.route })),
    ),
    rows.length > 0 && table(["Node", "What", ...route.systems], rows),
    progress.different > differences.length && ended && h("p.muted", "These are the first. For all of them: bothways verify"),
  );
}

function card(route, state) {
  const name = { route: route.route };
  const paused = route.health === "paused";
  const figure = (label, value, href) => h("div", h("dt", label), h("dd", href && value ? h("a", { href }, number(value)) : value.toLocaleString("en")));
  const top = Math.max(...route.directions.flatMap((each) => each.history));
  const direction = ({ to, rate, changed, history }) =>
    h(
      "div.direction",
      h("div.spread", h("h3", `${route.systems[1 - to]} → ${route.systems[to]}`), h("span", h("strong", `${rate.toFixed(1)}/s`), h("span.muted", ` · ${number(changed)} changed`))),
      chart(history, state.step, top),
    );
  return h(
    "section.card.stack",
    { "data-key": route.route, "aria-label": route.route },
    h(
      "div.spread",
      h("div", h("h2", route.route, h(`span.pill.${tone(route, state)}`, route.health)), h("p.muted", route.ends.join(route.two_way ? " ⇄ " : " → "))),
      h(
        "div.buttons",
        button(paused ? "Resume" : "Pause", "pause", { ...name, paused: !paused }, paused ? ".primary" : ""),
        button("Verify", "verify", name),
        button("Quick verify", "verify", { ...name, quick: true }),
        button("Replay", "replay", name),
      ),
    ),
    h(
      "dl.figures",
      figure("Lag", route.lag === null ? "–" : span(route.lag)),
      figure("Backlog", route.queued),
      figure("Under way", route.busy),
      figure("Waiting", route.waiting + route.offline, link("parked", { ...name, waiting: 1 })),
      figure("Parked", route.parked, link("parked", name)),
      figure("Conflicts", route.conflicts, link("conflicts", name)),
    ),
    h("div.sides", route.directions.map(direction)),
    h("div.stack", route.reason && h(`p.notice.${tone(route, state)}`, route.reason)),
    h("div.stack", route.held.map((each) => held(route, each))),
    h("div.stack", route.job && job(route)),
  );
}

function workers(state) {
  const share = ({ partitions }) => Object.entries(partitions).map(([route, numbers]) => h("div", `${route}: ${numbers.join(", ")}`));
  const rows = state.workers.map((worker) => [worker.name, state.host === "kafka" ? share(worker) : "all, on the embedded host"]);
  const none = state.host === "kafka" || !state.running ? "None has been heard from." : "Another process runs the routes. Only its own console has their rates and log.";
  return h("section.card.stack", h("h2", "Workers"), rows.length ? table(["Machine and process", "Partitions"], rows) : h("p.muted", none));
}

export async function overview(state) {
  if (!state.routes.length) return empty("Reading the tables", "This takes a moment.");
  const [style, words] = verdict(state);
  const invitation = state.demo && h("a", { href: "#demo" }, "Edit both sides, and cut the link →");
  return [
    h("section.card.stack", h("div.spread", h(`h1.verdict.${style}`, words), invitation), diagram(state)),
    state.routes.map((route) => card(route, state)),
    workers(state),
  ];
}
