// Buttons and keys that do something, and the messages that say how it went.
import { h } from "./dom.js";
import { capital } from "./format.js";

const toast = document.querySelector("#toast");
const running = new Set();
let [keys, failures, timer] = [Promise.resolve(), 0];

/** Keys that are pressed before this work is done wait for it. */
export function track(work) {
  const done = work.catch(() => {}).then(() => running.delete(done));
  running.add(done);
  return work;
}

function say(message, isProblem = false) {
  Object.assign(toast, { textContent: message, className: isProblem ? "problem" : "" });
  toast.togglePopover(true);
  clearTimeout(timer);
  timer = setTimeout(() => toast.togglePopover(false), isProblem ? 10_000 : 3000);
}

/** Drops the keys that wait. They were meant for what would have followed a success. */
export function dropKeys() {
  failures++;
}

/** A button for an async function. A message that it returns, or its error, is shown at the foot of the window. */
export function action(label, run, kind = "", key = undefined) {
  const succeed = (message) => (typeof message === "string" ? say(message) : toast.togglePopover(false));
  const fail = (error) => (dropKeys(), say(`${capital(error.message)}.`, true));
  const onclick = () => track(run().then(succeed, fail));
  return h(`button${kind}`, { type: "button", "aria-keyshortcuts": key, onclick }, label);
}

/** Asks first. The dialog lies outside the page, which goes on refreshing behind it. */
export function confirmed(title, effect, label) {
  const choose = (value) => () => dialog.close(value);
  const buttons = [
    h("button", { onclick: choose("") }, "Cancel"),
    h("button.primary", { onclick: choose("yes") }, label),
  ];
  const dialog = h("dialog", h("h2", title), h("p", effect), h("div.line", buttons));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => (dialog.remove(), resolve(dialog.returnValue === "yes"))));
}

const controlFor = (key) =>
  [...document.querySelectorAll("[aria-keyshortcuts]")].find((each) => each.ariaKeyShortcuts === key);

async function press(key, failuresThen) {
  while (running.size) await Promise.all(running);
  const control = failures === failuresThen && controlFor(key);
  if (!control) return;
  if (control.matches("input")) return control.focus();
  const navigates = control.href && control.href !== location.href;
  control.click();
  if (navigates) await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
}

// Keys act in the order in which they were pressed, each on the page that the one before it led to.
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.key.length > 1) return;
  if (event.target.matches("input, select, textarea") || document.querySelector("dialog[open]")) return;
  const control = controlFor(event.key);
  if (control) event.preventDefault();
  // A key that is held down may move through a list, but must not label it.
  if (event.repeat && (running.size || !control?.href)) return;
  const failuresThen = failures;
  keys = keys.then(() => press(event.key, failuresThen));
});
