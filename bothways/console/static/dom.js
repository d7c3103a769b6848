// Building and updating the page. Every string becomes a text node: nothing here parses markup.

const SVG = new Set(["svg", "g", "path", "rect", "text", "circle"]);
// Control characters, and marks that reverse the text after them, are shown as escapes.
const UNSAFE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;
const HANDLERS = ["onclick", "onsubmit", "onchange"];

const escape = (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** h("a.big", {href}, "text", h("b")). Children that are null, false or "" are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) node.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (HANDLERS.includes(name)) node[name] = value;
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) node.append(child);
    else if (child || child === 0) node.append(String(child).replace(UNSAFE, escape));
  }
  return node;
}

/** Give a node these children, changing only what differs, so that focus and selection survive an update. */
export function patch(node, ...children) {
  const wanted = [...h("div", children).childNodes];
  wanted.forEach((next, at) => {
    const old = node.childNodes[at];
    if (!old) return node.append(next);
    // A button is never reused for another route or node: `data-key` says whose it is.
    if (old.nodeName !== next.nodeName || old.dataset?.key !== next.dataset?.key) return old.replaceWith(next);
    if (old instanceof Text) return old.data === next.data || (old.data = next.data);
    for (const { name } of [...old.attributes]) if (!next.hasAttribute(name) && name !== "open") old.removeAttribute(name);
    for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    for (const name of HANDLERS) old[name] = next[name];
    patch(old, ...next.childNodes);
  });
  while (node.childNodes.length > wanted.length) node.lastChild.remove();
}

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const moment = (seconds) => (seconds > 0 ? new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" }) : "");

export function span(seconds) {
  for (const [unit, length] of [["days", 86400], ["h", 3600], ["min", 60]]) {
    if (seconds >= 2 * length) return `${Math.round(seconds / length)} ${unit}`;
  }
  return `${seconds.toFixed(1)} s`;
}

export function table(headings, rows) {
  const head = h("tr", headings.map((heading) => h("th", { scope: "col" }, heading)));
  const body = rows.map((row) => h("tr", row.map((cell) => h("td", cell))));
  return h("div.scroll", { tabindex: 0 }, h("table", h("thead", head), h("tbody", body)));
}

export const empty = (title, detail) => h("div.card.empty", h("strong", title), h("p.muted", detail));
export const heading = (title, detail, ...tools) =>
  h("div.heading", h("div", h("h1", title), detail && h("p.muted", detail)), h("div.buttons", tools));

/** A modal question. Resolves to the form's values with the chosen button as `choice`, or to null. */
export function ask(title, body, ...buttons) {
  const cancel = h("button", { type: "button", onclick: () => dialog.close(), autofocus: typeof body === "string" }, "Cancel");
  const form = h("form", { method: "dialog" }, h("h2", title), h("div.fields", body), h("div.buttons", buttons, cancel));
  const dialog = document.body.appendChild(h("dialog", { "aria-label": title }, form));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      resolve(dialog.returnValue ? { ...Object.fromEntries(new FormData(form)), choice: dialog.returnValue } : null);
      dialog.remove();
    };
  });
}
