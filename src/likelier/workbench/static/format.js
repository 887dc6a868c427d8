// Numbers and names as the page shows them.

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) => String(name).replaceAll("_", " ");
export const title = (name) => words(name).replace(/^./, (first) => first.toUpperCase());
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

/** A probability is never shown as certain or as impossible. */
export function probability(value) {
  if (value > 0.995) return ">99%";
  return value < 0.005 ? "<1%" : percent(value);
}

export function points(difference) {
  const size = Math.abs(100 * difference);
  return `${difference < 0 ? "−" : "+"}${size.toFixed(size < 9.95 ? 1 : 0)}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(1000 * seconds)} ms`;
  if (seconds < 90) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** A score's options are indexes, so it shows their descriptions. */
export const optionName = (question, option) =>
  question.type === "score" ? question.texts[question.options.indexOf(option)] : option;
