// Shows the page that the address names, and keeps it fresh. A page has `load(params)` and `render(data, params)`.
import { token } from "./api.js";
import { sweepCharts } from "./chart.js";
import { h, replace } from "./dom.js";
import { capital } from "./format.js";
import * as answers from "./pages/answers.js";
import * as coverage from "./pages/coverage.js";
import * as overview from "./pages/overview.js";
import * as series from "./pages/series.js";
import { signIn } from "./pages/sign-in.js";
import * as strictness from "./pages/strictness.js";
import { current } from "./route.js";

const PAGES = new Map(Object.entries({ overview, series, answers, strictness, coverage }));
const REFRESH_EVERY = 10_000;
const CONTROLS = "a, button, input";
const [main, notice, signOut] = ["main", "#notice", "#sign-out"].map((selector) => document.querySelector(selector));

let turn = 0;
let shown = {};

async function show({ refreshing = false } = {}) {
  const own = ++turn;
  const { page, params } = current();
  main.ariaBusy = String(!refreshing);
  try {
    if (!PAGES.has(page)) throw new Error("there is no such page");
    const data = await PAGES.get(page).load(params);
    if (own !== turn) return;
    const content = JSON.stringify(data);
    notice.hidden = true;
    if (refreshing && (content === shown.content || isInUse())) return;
    const subject = JSON.stringify([page, params.tenant, params.domain, params.alert]);
    swap(page, PAGES.get(page).render(data, current().params, show), subject === shown.subject);
    shown = { subject, content, live: PAGES.get(page).live };
  } catch (error) {
    if (own === turn) fail(error, refreshing && shown.content);
  } finally {
    if (own === turn) main.ariaBusy = "false";
  }
}

function fail(error, hasContent) {
  if (error.status === 401) {
    swap("sign-in", signIn(error, show));
    shown = {};
  } else if (hasContent) {
    notice.textContent = `These figures are not up to date: ${error.message}.`;
    notice.hidden = false;
  } else {
    const back = h("a", { href: "#/" }, "Back to the overview");
    swap("error", h("section.card.alone", h("h1", "Nothing to show"), h("p", `${capital(error.message)}.`), back));
    shown = { live: true };
  }
}

/** Keeps the keyboard's place and the lists' scrolling when a page is drawn again. */
function swap(page, content, isAgain = false) {
  const focused = document.activeElement;
  const place = [...main.querySelectorAll(CONTROLS)].indexOf(focused);
  const scrolled = main.querySelector(".scrolls")?.scrollTop;
  replace(main, content);
  sweepCharts();
  if (isAgain) {
    const controls = [...main.querySelectorAll(CONTROLS)];
    const isSame = (each) => each.href === focused.href && each.textContent === focused.textContent;
    const same = place >= 0 && ([controls[place], ...controls].find((each) => each && isSame(each)) ?? controls[place]);
    if (scrolled) main.querySelector(".scrolls")?.scrollTo(0, scrolled);
    if (same) same.focus({ preventScroll: true });
    if (same && focused.type === "search") same.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  } else {
    scrollTo(0, 0);
    (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  }
  document.title = `${main.querySelector("h1")?.textContent} · TCVA`;
  signOut.hidden = !token.get();
  for (const each of document.querySelectorAll(".top nav a")) {
    each.ariaCurrent = each.hash === `#/${page === "overview" ? "" : page}` && !current().params.domain ? "page" : null;
  }
}

function isInUse() {
  return !getSelection().isCollapsed || main.querySelector(".chart:hover canvas, dialog[open], :active") !== null;
}

function refresh() {
  if (shown.live && !document.hidden && main.ariaBusy === "false") show({ refreshing: true });
}

addEventListener("hashchange", () => show());
document.addEventListener("visibilitychange", refresh);
setInterval(refresh, REFRESH_EVERY);
signOut.addEventListener("click", () => {
  token.forget();
  show();
});
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  // While the next page loads, a key would act on the last one.
  if (main.ariaBusy === "true") return;
  const target = [...main.querySelectorAll("[aria-keyshortcuts]")].find((each) => each.ariaKeyShortcuts === event.key);
  if (!target) return;
  event.preventDefault();
  if (target.matches("input")) target.focus();
  else target.click();
});
show();
