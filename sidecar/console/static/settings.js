// Reads and changes a tenant's settings in the store.
import { call, get } from "./api.js";

const address = (tenant) => `tenants/${encodeURIComponent(tenant)}`;

export const readSettings = (tenant) => get(address(tenant));

/** With no domain they are the tenant's as a whole. A value of null goes back to the config file's. */
export function changeSettings(tenant, domain, values) {
  return call("PATCH", address(tenant), {}, domain == null ? values : { domains: { [domain]: values } });
}

export function sourceOf({ source, key }) {
  return { store: "saved", file: `config file: ${key}`, default: "default" }[source];
}
