// The demo's two repositories side by side, as their users would see them.

import { button, get, order, post, toast } from "./calls.js";
import { tone } from "./diagram.js";
import { ask, count, h, heading } from "./dom.js";

const input = (label, name, value) => h("label", label, h("input", { name, value, required: name === "name" }));

async function create(system, id) {
  const buttons = [h("button.primary", { value: "document" }, "Add a document"), h("button", { value: "folder" }, "Add a folder")];
  const answer = await ask(`Add on ${system}`, input("Name", "name", ""), buttons);
  if (answer) await order("demo/create", { system, id, name: answer.name, folder: answer.choice === "folder" });
}

async function edit(system, { id, folder }) {
  const before = await post("demo/open", { system, id }).catch((error) => toast(error.message, true));
  if (!before) return;
  const area = h("textarea", { name: "text", rows: 6 });
  area.value = before.text ?? "";
  const fields = [input("Name", "name", before.name), input("Title", "title", before.title), before.text !== null && h("label", "Content", area)];
  const shown = { ...before, text: area.value };
  const buttons = [h("button.primary", { value: "save" }, "Save"), folder && h("button", { value: "add" }, "Add inside"), h("button.danger", { value: "delete" }, "Delete")];
  const { choice, ...after } = (await ask(`Edit on ${system}`, fields, buttons)) ?? {};
  const changed = Object.fromEntries(Object.entries(after).filter(([name, value]) => value !== shown[name]));
  if (choice === "save") await order("demo/edit", { system, id, ...changed });
  if (choice === "delete") await order("demo/delete", { system, id });
  if (choice === "add") await create(system, id);
}

const look = (node) => JSON.stringify([node.path, node.title, node.mark]);

function side({ system, id, nodes, more }, other, root) {
  const there = new Set(other.nodes.map(look));
  const row = (node) =>
    h(
      "li",
      { "data-key": node.id },
      h(
        "button.node",
        { onclick: () => edit(system, node) },
        node.path.split("/").slice(2).map(() => h("span.indent")),
        h(node.folder ? "span.icon.folder" : "span.icon"),
        h("span.words", h("span", node.name, node.title && h("em", ` ${node.title}`)), node.text && h("span.muted.small", node.text)),
        !there.has(look(node)) && !more && !other.more && h("span.pill.warn", "differs"),
      ),
    );
  return h(
    "section.card.stack",
    { "aria-label": system },
    h("div.spread", h("h2", system, h("span.muted.small", root)), h("button", { onclick: () => create(system, id) }, "Add")),
    h("ul.tree", nodes.map(row)),
    more && h("p.muted", "Only the first nodes are shown."),
  );
}

export async function demo(state) {
  const { cut, root, sides } = await get("demo");
  const [first, second] = sides.map(({ nodes }) => nodes.map(look).join());
  const route = state.routes[0];
  const [style, words] = cut ? ["bad", "The link is cut"] : first === second ? ["good", "Both sides are the same"] : ["busy", "Catching up"];
  return [
    heading("Try it", "Choose a node to edit it. Cut the link, edit the same one on both sides, then mend the link."),
    h(
      "div.card.spread",
      h("h2", h(`span.verdict.${style}`, words), route && h(`span.pill.${tone(route, state)}`, `${route.route} · ${route.health}`)),
      h(
        "div.buttons",
        button(cut ? "Mend the link" : "Cut the link", "demo/link", { cut: !cut }, cut ? ".primary" : ".danger"),
        route?.conflicts > 0 && h("a.button", { href: "#conflicts" }, `Review ${count(route.conflicts, "conflict")}`),
      ),
    ),
    h("div.sides", sides.map((each, at) => side(each, sides[1 - at], root))),
  ];
}
