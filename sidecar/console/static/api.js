// Calls the JSON API, with the token if there is one. There are no cookies, so other sites cannot borrow it.
import { queryString } from "./route.js";

const KEY = "tcva-token";
const TIMEOUT = 30_000;
const tabs = new BroadcastChannel("sign-out");

export const token = {
  get: () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY),
  set: (value, lasting) => (lasting ? localStorage : sessionStorage).setItem(KEY, value),
  forget: () => [sessionStorage, localStorage].forEach((storage) => storage.removeItem(KEY)),
};

/** Returns a function that signs out in every tab. Each tab then calls `done`. */
export function signingOut(done) {
  tabs.onmessage = () => (token.forget(), done());
  return () => (tabs.postMessage(null), tabs.onmessage());
}

/** A header holds bytes, so the token goes as UTF-8, as it does from curl. Control characters cannot go at all. */
function bearer(value) {
  return `Bearer ${String.fromCharCode(...new TextEncoder().encode(value.replace(/\p{Cc}/gu, "?")))}`;
}

/** Rejects with an Error that has the reply's `status`. */
export async function call(method, name, params = {}, content = undefined) {
  const headers = token.get() ? { Authorization: bearer(token.get()) } : {};
  const options = { method, headers, body: JSON.stringify(content), signal: AbortSignal.timeout(TIMEOUT) };
  const reply = await fetch(`api/${name}${queryString(params)}`, options).catch(() => {
    throw new Error("the sidecar cannot be reached");
  });
  if (reply.ok) return reply;
  const { message } = await reply.json().catch(() => ({}));
  throw Object.assign(new Error(message ?? `the sidecar answered ${reply.status}`), { status: reply.status });
}

export async function get(name, params) {
  return (await call("GET", name, params)).json();
}

export async function post(name, params) {
  return (await call("POST", name, params)).json();
}

/** Saves what an endpoint gives as a file. Returns false if that is empty. */
export async function download(name, params, fileName) {
  const file = await (await call("GET", name, params)).blob();
  if (!file.size) return false;
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return true;
}
