// Shows the page that the address names, and keeps it fresh.
import { dropKeys, track } from "./actions.js";
import { signingOut, token } from "./api.js";
import { sweepCharts } from "./chart.js";
import { h, replace } from "./dom.js";
import { capital } from "./format.js";
import { NAV, TABS } from "./navigation.js";
import * as PAGES from "./pages/index.js";
import { signIn } from "./pages/sign-in.js";
import { redraw } from "./redraw.js";
import { current, link } from "./route.js";
import { showTroubles } from "./troubles.js";

const REFRESH_EVERY = 10_000;
const [main, notice, signOut, nav] = ["main", "#notice", "#sign-out", ".top nav"].map((each) =>
  document.querySelector(each),
);
/** How far each entry of the history was scrolled. */
const positions = new Map();

let turn = 0;
let loading = 0;
let shown = {};

/** Loads the page and draws it. A later call supersedes this one. */
async function show({ refreshing = false } = {}) {
  const own = ++turn;
  const { page, params } = current();
  const subject = JSON.stringify([page, params.tenant, params.domain, params.alert]);
  if (!refreshing) main.ariaBusy = "true";
  if (refreshing || subject !== shown.subject) showTroubles();
  loading++;
  try {
    if (!PAGES[page]) throw new Error("there is no such page");
    const data = await PAGES[page].load(params, subject === shown.subject ? shown.data : undefined);
    if (refreshing) await pointerReleased();
    if (own !== turn) return;
    const content = JSON.stringify(data);
    notice.hidden = true;
    if (refreshing && content === shown.content) return;
    draw(PAGES[page].render(data, current().params, reload), subject);
    shown = { ...shown, data, content };
    // A page may come with a quick first answer, which its next load improves.
    if (data?.pending) setTimeout(refresh);
  } catch (error) {
    if (own === turn) fail(error, refreshing && shown.content);
  } finally {
    loading--;
    if (own === turn) main.ariaBusy = "false";
  }
}

const reload = () => track(show());

function refresh() {
  if (shown.subject !== "sign-in" && !document.hidden && !loading) show({ refreshing: true });
}

/** Drawing would break off a click, a drag or an open menu. Each gets a few seconds to end. */
async function pointerReleased() {
  const isInUse = () => main.querySelector(CSS.supports("selector(:open)") ? ":active, select:open" : ":active");
  for (let tries = 0; tries < 100 && isInUse(); tries++) await new Promise((resolve) => setTimeout(resolve, 100));
}

function fail(error, hasContent) {
  notice.hidden = !hasContent || error.status === 401;
  if (!notice.hidden) {
    notice.textContent = `These figures are not up to date: ${error.message}.`;
    return;
  }
  dropKeys();
  if (error.status === 401) {
    draw(signIn(error, reload), "sign-in");
  } else {
    const back = h("a", { href: "#/" }, "Back to the overview");
    draw(h("section.card.alone", h("h1", "Nothing to show"), h("p", `${capital(error.message)}.`), back), "error");
  }
}

function draw(content, subject) {
  if (!history.state) history.replaceState(Math.random(), "");
  const [entry, isSameView] = [history.state, history.state === shown.entry];
  if (subject === shown.subject && subject !== "sign-in") {
    redraw(main, content, isSameView);
  } else {
    replace(main, content);
    scrollTo(0, 0);
    (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  }
  if (!isSameView && positions.has(entry)) scrollTo(0, positions.get(entry));
  shown = { subject, entry };
  sweepCharts();
  document.title = `${main.querySelector("h1")?.textContent} · TCVA`;
  signOut.hidden = !token.get();
  const { page, params } = current();
  const isTab = params.domain && TABS.some((each) => each.page === page);
  const navLink = (each) =>
    h("a", { href: link(each.page), "aria-current": each.page === page && !isTab && "page" }, each.label);
  redraw(nav, NAV.map(navLink));
}

history.scrollRestoration = "manual";
addEventListener("hashchange", () => {
  positions.set(shown.entry, scrollY);
  reload();
});
document.addEventListener("visibilitychange", refresh);
setInterval(refresh, REFRESH_EVERY);
signOut.onclick = signingOut(() => {
  // The conversations must go at once, even if the sidecar is slow to answer.
  document.querySelector("dialog")?.close();
  draw(null, "signed-out");
  reload();
});
reload();
