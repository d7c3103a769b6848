// Talking to the server. The token lives in this tab only, and travels only in a header.

import { ask, h, patch } from "./dom.js";

export class SignedOut extends Error {}

export const signIn = (token) => sessionStorage.setItem("token", token.trim());
export const hasToken = () => sessionStorage.getItem("token") !== null;

const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));
export const link = (page, values = {}) => `#${page}?${query(values)}`.replace(/\?$/, "");
export const get = (name, values = {}) => call(`${name}?${query(values)}`);
export const post = (name, body) => call(name, { method: "POST", body: JSON.stringify(body) });

async function call(path, options) {
  const token = sessionStorage.getItem("token") ?? "";
  if (!/^[\x21-\x7e]+$/.test(token)) throw new SignedOut();
  const signal = options ? null : AbortSignal.timeout(60_000);
  const answer = await fetch(`api/${path}`, { ...options, signal, headers: { Authorization: `Bearer ${token}` } }).catch(() => {
    throw new Error("Bothways does not answer.");
  });
  if (answer.status === 401) throw new SignedOut();
  const body = await answer.json().catch(() => ({}));
  if (!answer.ok) throw new Error(body.error ?? `Bothways answered ${answer.status}.`);
  return body;
}

let fading;
export function toast(message, failed = false) {
  const place = document.getElementById("toast");
  const close = h("button", { onclick: () => patch(place) }, "Close");
  patch(place, message && h(failed ? "div.failed" : "div", h("span", message), failed && close));
  clearTimeout(fading);
  if (!failed) fading = setTimeout(() => patch(place), 5000);
}

/** Send an order, and say how it went. True if it was taken. */
export async function order(name, body) {
  try {
    toast((await post(name, body)).message);
    dispatchEvent(new Event("ordered"));
    return true;
  } catch (error) {
    toast(error.message || "Sign in again.", true);
    return false;
  }
}

/** As `order`, for what cannot be taken back. */
export async function confirmed(label, question, name, body) {
  return Boolean(await ask(`${label}?`, question, h("button.danger", { value: "yes" }, label))) && order(name, body);
}

export const button = (label, name, body, style = "") => h(`button${style}`, { onclick: () => order(name, body) }, label);
