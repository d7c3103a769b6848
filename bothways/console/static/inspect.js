// Looking inside: one node's story, the tables, and the log.

import { button, get, link } from "./calls.js";
import { empty, h, heading, moment, table } from "./dom.js";
import { pager } from "./work.js";

const raw = (record) => h("pre", JSON.stringify(record, null, 2));

function form(page, ...fields) {
  function onsubmit(event) {
    event.preventDefault();
    const address = link(page, Object.fromEntries(new FormData(event.target)));
    if (location.hash === address) dispatchEvent(new Event("redraw"));
    else location.hash = address;
  }
  return h("form.card.inline", { onsubmit }, fields);
}

function story({ route, systems, key, kind, record, flag, sides }) {
  const linked = kind === "Link";
  const facts = [
    ["State", flag ? [flag.status, flag.reason].filter(Boolean).join(": ") : "nothing outstanding"],
    ["Next look", moment(flag?.due)],
    ["First made on", linked && systems[record.origin]],
    ["Last", record?.last && `${record.last}, ${moment(record.at)}`],
    ["Failed tries", record?.tries],
    ["Versions", linked && record.labels.map((pair) => pair.map((label, side) => `${label} on ${systems[side]}`).join(" = ")).join("\n")],
    ["Key", key],
  ];
  const tools = [flag?.status === "parked" && button("Retry", "retry", { route, key }), linked && button("Replay", "replay", { route, node: record.sides[record.origin].id })];
  return h(
    "section.card.stack",
    h("div.spread", h("h2", record?.path ? `/${record.path}` : key, h("span.pill.idle", route)), h("div.buttons", tools)),
    h("dl.facts", facts.map(([name, value]) => Boolean(value) && [h("dt", name), h("dd", value)])),
    linked && [table(["As last read", ...systems], sides.map(([name, ...values]) => [name, ...values.map((value) => h("code", value))])), h("p.muted.small", "The tables hold a fingerprint of each field, and not its value.")],
    h("details", { open: !linked }, h("summary", "The whole record"), raw(record)),
  );
}

export async function node(state, query) {
  const input = h("input", { name: "q", value: query.q, required: true, autofocus: !query.q, placeholder: "Contracts/Lease.pdf" });
  const nothing = empty("Nothing is known of that", "Give the whole path. It may also be outside the routes, or not synced yet.");
  const shown = (found) => (found.length ? found.map(story) : nothing);
  return [
    heading("Find a node"),
    form("node", h("label", "A path, either side's id, or a NodeRef", input), h("button.primary", "Find")),
    query.q && (await get("node", query).then(shown, (error) => h("p.notice.bad", error.message))),
  ];
}

export async function tables(state, query) {
  const page = await get("tables", query);
  const choice = (label, name, values) => h("label", label, h("select", { name }, values.map((value) => h("option", { selected: value === page[name] }, value))));
  const rows = page.items.map(({ key, kind, gist, record }) => [h("code", key), kind, h("details", h("summary", gist.slice(0, 120)), raw(record))]);
  return [
    heading("Tables", `${page.table}: ${page.tables[page.table]}.`),
    form("tables", choice("Route", "route", state.routes.map((each) => each.route)), choice("Table", "table", Object.keys(page.tables)), h("button.primary", "Show")),
    rows.length ? h("div.card", table(["Key", "Kind", "Record"], rows)) : empty(page.next ? "None in this stretch" : "No records"),
    pager("tables", query, page),
  ];
}

export async function log() {
  const level = (name) => h(`span.pill.${{ ERROR: "bad", WARNING: "warn" }[name] ?? "idle"}`, name.toLowerCase());
  const line = (each) => h("li", h("span.muted.small", level(each.level), ` ${moment(each.time)} · ${each.process}`), h("p.value", each.text));
  const lines = await get("log");
  return [heading("Log", "The latest lines, newest first."), lines.length ? h("ol.card.lines", lines.map(line)) : empty("Nothing has been logged")];
}
