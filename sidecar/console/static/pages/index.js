// The pages, by their name in the address. Each has two functions:
// - `load(params, previous)` fetches its data. `previous` is its last data, if that was about the same series.
// - `render(data, params, reload)` gives its elements. It is called again whenever a refresh brings other data.
export * as answers from "./answers.js";
export * as coverage from "./coverage.js";
export * as feedback from "./feedback.js";
export * as find from "./find.js";
export * as fixes from "./fixes.js";
export * as overview from "./overview.js";
export * as review from "./review.js";
export * as series from "./series.js";
export * as strictness from "./strictness.js";
export * as tenant from "./tenant.js";
export * as versions from "./versions.js";
