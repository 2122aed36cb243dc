// Numbers, times and names, as people read them.

const NONE = "–";
const whole = new Intl.NumberFormat();
const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const calendar = { day: "numeric", month: "short" };

export const count = (value) => whole.format(value);
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const score = (value) => (value == null ? NONE : value.toFixed(2));
export const temperature = (value) => (value == null ? NONE : String(value));
export const money = (value) => `$${value.toFixed(value && value < 0.1 ? 4 : 2)}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const words = (name) => capital(name.replaceAll("_", " "));
export const tenant = (name) => name ?? "All tenants";

export function percent(value) {
  if (value == null || Number.isNaN(value)) return NONE;
  if (value > 0 && value < 0.001) return "<0.1%";
  return `${(value * 100).toFixed(value === 0 || value === 1 || (value >= 0.1 && value < 0.99) ? 0 : 1)}%`;
}

/** The 95% interval of an estimate, with each end formatted by `show`. */
export const interval = ({ low, high }, show) => `${show(low)} to ${show(high)}`;

export const valueOf = ({ signal }) => (signal === "score" ? score : percent);

export function signalName({ signal, criterion }) {
  return signal === "score" ? words(criterion) : signal === "hallucinated" ? "Flagged as hallucinated" : words(signal);
}

export const seconds = (time) => (typeof time === "number" ? time : Date.parse(time) / 1000);
export const day = (time) => new Date(seconds(time) * 1000).toLocaleDateString(undefined, calendar);
export const hour = (time) => new Date(seconds(time) * 1000).toLocaleTimeString(undefined, clock);

/** In the browser's time zone, with the day unless that is today. */
export function when(time) {
  return day(time) === day(Date.now() / 1000) ? hour(time) : `${day(time)}, ${hour(time)}`;
}

/** From one time to another. The second has its day unless the first has the same. */
export const period = (since, until) =>
  `${when(since)} to ${day(since) === day(until) ? "" : `${day(until)}, `}${hour(until)}`;

export function duration(length) {
  const [unit, size] = [
    ["day", 86400],
    ["hour", 3600],
  ].find(([, each]) => length >= each) ?? ["minute", 60];
  return counted(Math.round(length / size), unit);
}

export function ago(time) {
  const passed = Date.now() / 1000 - seconds(time);
  return passed < 60 ? "just now" : `${duration(passed)} ago`;
}
