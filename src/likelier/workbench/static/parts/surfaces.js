// Each surface's own view. It follows the model's headline, so a declared surface gets one too.

import { h } from "../dom.js";
import { probability, title, words } from "../format.js";
import { bars, chances, flags, shift } from "./answers.js";
import { badge } from "./controls.js";

/** `original` is the response before any edit, against which changes are shown. */
export function surface(model, response, original) {
  const { probabilities = {}, treatments } = model.headline ?? {};
  const figure = (name) => {
    const [now, before] = [response, original].map(({ x_headline }) => x_headline[name]);
    return h(".figure", h("strong", probability(now)), h("span", title(name)), shift(now - before));
  };
  const block = (question) => {
    const answer = response.answers[question.id];
    const options = named(question, answer);
    const before = new Map(named(question, original.answers[question.id]));
    const change = (name) => new Map(options).get(name) - before.get(name);
    const banded =
      options.length === 3 && Object.values(probabilities).some((p) => p.question === question.id);
    return h(
      "article.answer",
      { "aria-label": question.id },
      h(".answer-head", h("h3", question.instructions), h(".tools", reviewFlags(answer))),
      question.id === "stage"
        ? stages(options, change)
        : banded
          ? bands(options)
          : bars(options, {
              ordered: options.length <= 7,
              change: response !== original && change,
            }),
    );
  };
  const offered = (question) => treatments?.questions.includes(question.id);
  const offers = model.questions.filter(offered).map((own) => treatment(own, response, original));
  return [
    Object.keys(probabilities).map(figure),
    treatments && h(".treatments", offers),
    model.questions.filter((question) => !offered(question)).map(block),
  ];
}

/** The answer in a sentence, for a screen reader. */
export function headline(model, { x_headline: outputs, answers }) {
  const figures = Object.keys(model.headline?.probabilities ?? {});
  if (outputs?.dominant_treatment)
    return `The dominant treatment is ${words(outputs.dominant_treatment)}.`;
  if (figures.length)
    return figures.map((name) => `${title(name)} ${probability(outputs[name])}.`).join(" ");
  const likeliest = (own) => named(own, answers[own.id]).reduce((a, b) => (b[1] > a[1] ? b : a));
  return model.questions
    .map(likeliest)
    .map(([name, chance]) => `${name} ${probability(chance)}.`)
    .join(" ");
}

const named = (question, answer) => chances(question, answer).map(([name, p]) => [words(name), p]);
const reviewFlags = (answer) => flags({ ...answer, x_head: null });
const highest = (options) => Math.max(...options.map(([, chance]) => chance));

function bands(options) {
  const shade = (index) => ({ "--depth": index / (options.length - 1) });
  const entry = ([name, chance], index) =>
    h(
      "li",
      { class: chance === highest(options) && "likeliest" },
      h("span.key", shade(index), name),
      " ",
      probability(chance),
    );
  const part = ([, chance], index) => h("span", { "--share": chance, ...shade(index) });
  return h(
    ".bands",
    h(".band-bar", { "aria-hidden": true }, options.map(part)),
    h("ul", options.map(entry)),
  );
}

function stages(options, change) {
  const stage = ([name, chance]) =>
    h(
      "li",
      { class: chance === highest(options) && "likeliest" },
      h("span.column", { "aria-hidden": true }, h("span", { "--share": chance })),
      h("span", name),
      h("strong", probability(chance)),
      shift(change(name)),
    );
  return h("ol.stages", options.map(stage));
}

function treatment(question, { answers, x_headline: outputs }, original) {
  const { id } = question;
  const dominant = id === outputs.dominant_treatment;
  const [now, gain] = [outputs.response[id], outputs.expected_gain?.[id]];
  return h(
    "article.treatment",
    { class: dominant && "dominant", "aria-label": id },
    h(".answer-head", h("h3", title(id)), dominant && badge("Dominant", "accent")),
    h(
      ".figure",
      h("strong", probability(now)),
      h("span", "respond"),
      shift(now - original.x_headline.response[id]),
    ),
    bands(named(question, answers[id])),
    gain !== undefined && h("p.muted", `Expected gain ${gain.toFixed(2)}`),
    h(
      ".tools",
      id === outputs.best_treatment && badge("Best value", "good"),
      reviewFlags(answers[id]),
    ),
  );
}
