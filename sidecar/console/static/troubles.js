// The sidecar's own troubles, above every page.
import { get } from "./api.js";
import { h } from "./dom.js";
import { redraw } from "./redraw.js";

const banner = document.querySelector("#troubles");
let turn = 0;

export async function showTroubles() {
  const own = ++turn;
  // If this call fails, so does the page's own, and the page says why.
  const { troubles } = await get("troubles").catch(() => ({ troubles: [] }));
  if (own !== turn) return;
  const line = ({ effect, detail, replicas }) =>
    h("p", h("b", effect), detail && `: ${detail.replace(/\.$/, "")}`, ".", replicas > 1 && ` (${replicas} replicas)`);
  redraw(banner, troubles.map(line));
  banner.hidden = !troubles.length;
}
