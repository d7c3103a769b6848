// What waits for a person: conflicts, and parked nodes.

import { confirmed, get, link, order } from "./calls.js";
import { count, empty, h, heading, moment, number } from "./dom.js";

export function pager(name, query, page) {
  return h(
    "div.buttons",
    query.after && h("a.button", { href: link(name, { ...query, after: "" }) }, "First page"),
    page.next && h("a.button", { href: link(name, { ...query, after: page.next }) }, "Next page"),
  );
}

/** A button for one item of a list. The item then stays where it is, marked as done, so that no other takes its place. */
function once(label, style, done, name, body) {
  async function onclick({ target }) {
    const item = target.closest("fieldset");
    const next = item.nextElementSibling?.querySelector("button");
    item.disabled = true;
    if (await order(name, body)) {
      target.textContent = done;
      next?.focus({ preventScroll: true });
    } else {
      item.disabled = false;
      target.focus();
    }
  }
  return h(`button${style}`, { onclick }, label);
}

/** A button for each chosen route that has any. */
function forAll(state, query, figure, label, act) {
  const routes = state.routes.filter((route) => route[figure] && (!query.route || query.route === route.route));
  const onclick = async (route) => (await act(route)) && setTimeout(() => dispatchEvent(new Event("redraw")), 1000);
  return routes.map((route) => h("button", { onclick: () => onclick(route) }, `${label} in ${route.route}`));
}

function conflict({ id, route, path, field, edits, settled, no_choice }) {
  const resolve = (label, style, keep) => once(label, style, "Done", "resolve", { route, id, keep });
  const side = ({ system, value, author, time, won }) =>
    h(
      `div.edit${won && !no_choice ? ".won" : ""}`,
      h("div.spread", h("h3", system), !no_choice && h(`span.pill.${won ? "good" : "idle"}`, won ? "won" : "lost")),
      h("p.value", { dir: "auto" }, value),
      h("p.muted.small", author && `by ${author}, ${moment(time / 1000)}`),
      !no_choice && (won ? resolve(`Keep ${system}'s`, ".primary", "winner") : resolve(`Use ${system}'s instead`, "", "loser")),
    );
  const href = link("node", { route, q: edits.find((edit) => edit.won).node ?? path });
  return h(
    "fieldset.card.stack",
    { "aria-label": `${path}: ${field}` },
    h("div.spread", h("h2", h("a", { href }, path), h("span.pill.idle", field)), h("span.muted.small", `${route} · ${moment(settled)}`)),
    h("div.sides", edits.map(side)),
    no_choice && h("div.spread", h("p.muted", `Nothing to choose: ${no_choice}.`), resolve("Dismiss", "", "winner")),
  );
}

export async function conflicts(state, query) {
  const page = await get("conflicts", query);
  const question = (route) => `The winners of all conflicts in ${route} stay. Losing values are forgotten; losing content stays in the version history, or among the replaced files.`;
  const dismiss = ({ route }) => confirmed("Accept the winners", question(route), "dismiss", { route });
  const detail = `${count(page.total, "conflict")}, settled by rule. Both sides have the winner; the loser is kept here.`;
  return [
    heading("Conflicts", page.total > 0 && detail, forAll(state, query, "conflicts", "Accept all", dismiss)),
    page.total ? page.items.map(conflict) : empty("No conflicts", "When both sides change one thing, both values are shown here."),
    pager("conflicts", query, page),
  ];
}

function stuck({ key, route, status, path, reason, tries }) {
  return h(
    "fieldset.card.spread",
    { "aria-label": path ?? key },
    h(
      "div",
      h("h2", h("a", { href: link("node", { route, q: key }) }, path ?? key), h("span.pill.warn", status)),
      h("p.value", reason),
      h("p.muted.small", route, tries > 0 && ` · tried ${count(tries, "time")}`),
    ),
    once("Retry", "", "Retrying", "retry", { route, key }),
  );
}

export async function parked(state, query) {
  const page = await get("parked", query);
  const other = h("a.button", { href: link("parked", { route: query.route, waiting: query.waiting ? "" : 1 }) }, query.waiting ? "Show parked" : "Show waiting");
  const [title, detail] = query.waiting
    ? ["Waiting", "These go on by themselves once a lock is lifted, or a node or system is there."]
    : ["Parked", "These could not be synced, and stop nothing else. Mend the cause, then retry."];
  const retry = !query.waiting && forAll(state, query, "parked", "Retry all", ({ route }) => order("retry", { route }));
  return [
    heading(title, page.total > 0 && `${number(page.total)} in all. ${detail}`, retry, other),
    page.total ? page.items.map(stuck) : empty(`Nothing is ${title.toLowerCase()}`),
    pager("parked", query, page),
  ];
}
