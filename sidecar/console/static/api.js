// Calls the JSON API, with the token if there is one. There are no cookies, so other sites cannot borrow it.
import { queryString } from "./route.js";

const KEY = "tcva-token";

export const token = {
  get: () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY),
  set: (value, lasting) => (lasting ? localStorage : sessionStorage).setItem(KEY, value),
  forget: () => [sessionStorage, localStorage].forEach((storage) => storage.removeItem(KEY)),
};

/** Rejects with an Error that has the reply's `status`. */
export async function call(method, name, params = {}) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  const reply = await fetch(`api/${name}${queryString(params)}`, { method, headers }).catch(() => {
    throw new Error("the sidecar cannot be reached");
  });
  if (reply.ok) return reply;
  const { message } = await reply.json().catch(() => ({}));
  throw Object.assign(new Error(message ?? `the sidecar answered ${reply.status}`), { status: reply.status });
}

export async function get(name, params) {
  return (await call("GET", name, params)).json();
}
