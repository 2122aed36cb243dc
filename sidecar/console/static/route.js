// All state is in the address: #/page?name=value.

export function current() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { page: page || "overview", params: Object.fromEntries(new URLSearchParams(query)) };
}

export function queryString(params) {
  const given = Object.entries(params).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export function link(page, params = {}) {
  return `#/${page === "overview" ? "" : page}${queryString(params)}`;
}

/** This page, with some parameters changed. */
export function linkWith(changes) {
  const { page, params } = current();
  return link(page, { ...params, ...changes });
}

/** Notes a change that the page has already shown, with no reload and no entry in the history. */
export function remember(changes) {
  history.replaceState(history.state, "", linkWith(changes));
}
