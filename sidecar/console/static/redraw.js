// Replaces an element's content and keeps the reader's place in it, so that a page can refresh while it is in use.
import { replace } from "./dom.js";

const CONTROLS = "a, button, input, select, textarea, summary";

/** With `isSameView` false, as for the next answer in a list, only the focus and the list's scrolling are kept. */
export function redraw(root, content, isSameView = true) {
  const savers = isSameView ? [details, fields, scrolling("*"), focus, selection] : [scrolling(".scrolls"), focus];
  const restorers = savers.map((save) => save(root));
  const { scrollX, scrollY } = window;
  replace(root, content);
  restorers.forEach((restore) => restore());
  if (window.scrollY !== scrollY) scrollTo(scrollX, scrollY);
}

const all = (root, selector) => [...root.querySelectorAll(selector)];

/** Returns a function that finds the element's successor: the one with the same tag and classes at the same place. */
function successor(root, element) {
  const peers = () => all(root, element.localName).filter((each) => each.classList.value === element.classList.value);
  const place = peers().indexOf(element);
  return () => peers()[place];
}

function details(root) {
  const open = all(root, "details[open]").map((each) => successor(root, each));
  return () => open.forEach((find) => find()?.setAttribute("open", ""));
}

/** Keeps what was typed and is not in the address. Sliders and menus must keep their state in the address. */
function fields(root) {
  const edited = all(root, "input:not([type=range]), textarea")
    .filter((each) => each.value !== each.defaultValue || each.checked !== each.defaultChecked)
    .map((each) => [successor(root, each), { value: each.value, checked: each.checked }]);
  return () => edited.forEach(([find, state]) => Object.assign(find() ?? {}, state));
}

const scrolling = (selector) => (root) => {
  const scrolled = all(root, selector)
    .filter((each) => each.scrollTop || each.scrollLeft)
    .map((each) => [successor(root, each), each.scrollLeft, each.scrollTop]);
  return () => scrolled.forEach(([find, left, top]) => find()?.scrollTo(left, top));
};

function focus(root) {
  const focused = document.activeElement;
  const place = all(root, CONTROLS).indexOf(focused);
  const isSame = (each) => each?.localName === focused.localName && each.textContent === focused.textContent;
  return () => {
    const controls = place < 0 ? [] : all(root, CONTROLS);
    const same = [controls[place], ...controls].find(isSame) ?? controls[place];
    same?.focus({ preventScroll: true });
    if (same?.selectionStart != null) same.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  };
}

/** A selection is kept if the same text stands in the same place afterwards. */
function selection(root) {
  const chosen = getSelection();
  const ends = [chosen.anchorNode, chosen.focusNode];
  if (chosen.isCollapsed || !ends.every((node) => root.contains(node))) return () => {};
  const pathOf = (node) =>
    node === root ? [] : [...pathOf(node.parentNode), [...node.parentNode.childNodes].indexOf(node)];
  const [paths, from, to] = [ends.map(pathOf), chosen.anchorOffset, chosen.focusOffset];
  return () => {
    const found = paths.map((path) => path.reduce((node, place) => node?.childNodes[place], root));
    const isSame = (node, end) => node?.nodeName === ends[end].nodeName && node.textContent === ends[end].textContent;
    if (found.every(isSame)) chosen.setBaseAndExtent(found[0], from, found[1], to);
  };
}
