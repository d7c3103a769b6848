// Which page is shown, and keeping it up to date.

import { SignedOut, get, hasToken, signIn } from "./calls.js";
import { demo } from "./demo.js";
import { h, number, patch, span } from "./dom.js";
import { log, node, tables } from "./inspect.js";
import { overview } from "./overview.js";
import { conflicts, parked } from "./work.js";

const POLL_MS = 1000;
const STALE_SECONDS = 45;
const total = (state, read) => state.routes.reduce((sum, route) => sum + read(route), 0);

// Lists with buttons are not `live`: a row must not change under the pointer.
const PAGES = {
  overview: { title: "Overview", draw: overview, live: true },
  demo: { title: "Try it", draw: demo, live: true, hidden: (state) => !state.demo },
  conflicts: { title: "Conflicts", draw: conflicts, badge: (state) => total(state, (route) => route.conflicts) },
  parked: { title: "Parked", draw: parked, badge: (state) => total(state, (route) => route.parked) },
  node: { title: "Find a node", draw: node },
  tables: { title: "Tables", draw: tables },
  log: { title: "Log", draw: log, live: true },
};
const [main, nav, alerts] = ["main", "nav", "#alerts"].map((selector) => document.querySelector(selector));

let turn = 0;
let timer;
// The address whose page is on the screen, and its badge when it was drawn.
let shown = {};

function drawNav(state, current) {
  const links = Object.entries(PAGES).map(([name, page]) => {
    const badge = page.badge?.(state);
    const attributes = { href: `#${name}`, "aria-current": page === current && "page" };
    return !page.hidden?.(state) && h("a", attributes, page.title, badge > 0 && h("span.badge", number(badge)));
  });
  patch(nav, links);
}

function warnings(state) {
  const starter = state.host === "kafka" ? "bothways worker" : "bothways run";
  return [
    state.trouble && `The tables cannot be read, so this is out of date: ${state.trouble}`,
    !state.trouble && state.age > STALE_SECONDS && `These figures are ${span(state.age)} old.`,
    state.age !== null && !state.running && `Nothing is running the routes. This is how they were left. Start: ${starter}`,
    ...state.faults.map((fault) => `The edited config was refused, and the routes run as before.\n${fault}`),
  ].map((text) => text && h("p.notice.warn", text));
}

function drawSignIn() {
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(new FormData(event.target).get("token"));
    refresh();
  };
  const input = h("input", { name: "token", type: "password", required: true, autocomplete: "current-password" });
  const where = "It is console.token in the config, or else the file console-token in the state folder.";
  const fields = [h("h1", "Sign in"), h("label", "Token", input), h("p.muted", where), h("button.primary", "Sign in")];
  patch(nav);
  patch(alerts, hasToken() && h("p.notice.bad", "That token is not this console's."));
  main.replaceChildren(h("form.card.fields.narrow", { onsubmit }, fields));
  input.focus();
  shown = {};
}

async function refresh() {
  if (location.hash.startsWith("#token=")) {
    signIn(location.hash.slice("#token=".length));
    history.replaceState(null, "", "#overview");
  }
  clearTimeout(timer);
  const [mine, address] = [++turn, location.hash];
  const [name, query] = address.slice(1).split("?");
  const page = Object.hasOwn(PAGES, name) ? PAGES[name] : PAGES.overview;
  try {
    const state = await get("overview");
    const moved = address !== shown.address;
    const failed = (error) => (moved ? h("p.notice.bad", error.message) : Promise.reject(error));
    const drawn = (moved || page.live) && (await page.draw(state, Object.fromEntries(new URLSearchParams(query))).catch(failed));
    if (mine !== turn) return;
    if (moved) {
      main.replaceChildren(...h("div", drawn).childNodes);
      (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
      scrollTo(0, 0);
      document.title = `${page.title} · Bothways`;
      shown = { address, badge: page.badge?.(state) };
    } else if (drawn) patch(main, drawn);
    shown.badge = Math.min(shown.badge, page.badge?.(state));
    const more = page.badge?.(state) > shown.badge && h("p.notice", "More have come. ", h("button", { onclick: redraw }, "Show them"));
    drawNav(state, page);
    patch(alerts, warnings(state), more);
    main.classList.remove("stale");
  } catch (error) {
    if (mine !== turn) return;
    if (error instanceof SignedOut) return drawSignIn();
    patch(alerts, h("p.notice.bad", `${error.message} What is shown may be out of date.`));
    main.classList.add("stale");
  }
  if (!document.hidden) timer = setTimeout(refresh, POLL_MS);
}

function redraw() {
  shown = {};
  refresh();
}

addEventListener("hashchange", refresh);
addEventListener("ordered", refresh);
addEventListener("redraw", redraw);
document.addEventListener("visibilitychange", () => document.hidden || !shown.address || refresh());
refresh();
