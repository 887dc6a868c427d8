// Answers as probability bars, with their flags and evidence.

import { h } from "../dom.js";
import { asText, duration, plural, points, probability } from "../format.js";
import { badge, notice } from "./controls.js";

const MOST_BARS = 6;

/** [name, probability] for each option, in the order in which `question` gave them. */
export function chances(question, answer) {
  if (answer.type === "noul") {
    const [yes, no] = question.x_names ?? ["yes", "no"];
    return [
      [yes, answer.noul],
      [no, 1 - answer.noul],
    ];
  }
  if (answer.type === "score") {
    return question.criteria.map((level, index) => [asText(level), answer.probabilities[index]]);
  }
  const { criteria } = question;
  const names = question.options ?? (criteria instanceof Map ? [...criteria.keys()] : null);
  return (names ?? Object.keys(criteria)).map((name) => [name, answer.probabilities[name]]);
}

export const meter = (share) =>
  h("span.meter", { "aria-hidden": true }, h("span", { "--share": share }));

/** `change` gives, for an option, how far it has moved. */
export function bars(options, { ordered = false, change } = {}) {
  const top = Math.max(...options.map(([, chance]) => chance));
  const sorted = ordered ? options : options.toSorted((a, b) => b[1] - a[1]);
  const bar = ([name, chance]) =>
    h(
      "li.bar",
      { class: chance === top && "likeliest" },
      h("span.name", name),
      meter(chance),
      h("span.value", probability(chance)),
      change && shift(change(name)),
    );
  if (ordered || sorted.length <= MOST_BARS + 1) return h("ul.bars", sorted.map(bar));
  const rest = sorted.slice(MOST_BARS);
  return [
    h("ul.bars", sorted.slice(0, MOST_BARS).map(bar)),
    h("details", h("summary", plural(rest.length, "more option")), h("ul.bars", rest.map(bar))),
  ];
}

/** A change of probability in points, or nothing if it is too small to show. */
export const shift = (difference) =>
  h("span.shift", Math.abs(difference) >= 0.0005 && `${points(difference)} pts`);

export function flags(answer) {
  return [
    answer.x_review === true && badge("Needs review", "warn", "flag"),
    answer.x_review === false && badge("No review needed", "good", "check"),
    !answer.x_calibrated && badge("Not calibrated"),
    answer.x_head === "fitted" && badge("Fitted"),
  ];
}

export function answerBlock(id, question, answer) {
  const options = chances(question, answer);
  const [top] = options.reduce((best, option) => (option[1] > best[1] ? option : best));
  const prompt = asText(question.instructions ?? id);
  return h(
    "article.answer",
    { "aria-label": id },
    h(".answer-head", h("h3", prompt), h(".tools", flags(answer), h("code.muted", id))),
    bars(options, { ordered: answer.type !== "choice" }),
    answer.x_evidence && evidence(answer.x_evidence, top),
  );
}

function evidence(parts, top) {
  const moving = parts.filter(({ effect }) => Math.abs(effect) >= 0.005).slice(0, 3);
  if (!moving.length)
    return h("p.evidence.muted", "No single part of the state moves this answer.");
  const item = ({ part, effect }) =>
    h(
      "li",
      h("span.effect", { class: effect > 0 ? "for" : "against" }, points(effect)),
      h("q", asText(part)),
    );
  return h(
    ".evidence",
    h("p.muted", `Evidence, in points for “${top}”`),
    h("ul", moving.map(item)),
  );
}

export const cost = ({ response, seconds }) =>
  h("span.muted.figures", `${duration(seconds)} · ${plural(response.usage.input_tokens, "token")}`);

export const novelty = (response) =>
  response.x_novel &&
  notice("This is unlike what the model was calibrated on, so trust its probabilities less.");

export const unread = ({ x_truncated_tokens: tokens }) =>
  tokens > 0 && notice(`This model did not read ${plural(tokens, "token")} of the state's text.`);
