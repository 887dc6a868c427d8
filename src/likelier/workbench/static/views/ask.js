// Ask: one state, some questions, and their answers.

import { Refusal, Verbatim, decide } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { plural } from "../format.js";
import { answerBlock, cost, novelty, unread } from "../parts/answers.js";
import {
  button,
  card,
  checkbox,
  empty,
  errors,
  field,
  heading,
  select,
} from "../parts/controls.js";
import { examplesFor } from "../parts/examples.js";
import { icon } from "../parts/icons.js";
import { pictures } from "../parts/pictures.js";
import { builder, draftOf, questionsOf } from "../parts/questions.js";
import { showSnippets } from "../parts/snippets.js";

const ABOUT = "A state and some questions go in. A probability for every option comes out.";

// Outside the view, so that a visit to another one loses nothing.
const form = { model: null, explain: true };

export async function ask({ server, path, signal, reload }) {
  const models = server.models.filter((model) => !model.history);
  if (!models.length) {
    const open = h("a.button.primary", { href: "#/histories" }, "Open Histories");
    const about = "The models on this server read transaction histories, not text.";
    return [heading("Ask", ABOUT), h(".card", empty("clock", "Nothing to ask here", about, open))];
  }
  const wanted = path.length ? decodeURIComponent(path.join("/")) : form.model;
  const model = models.find(({ name }) => name === wanted) ?? models[0];
  if (model.name !== form.model) startFrom(model);
  history.replaceState(null, "", "#/ask");

  const problems = errors();
  const timing = h("span");
  const results = h(".answers", waiting());
  const submit = problems.run(async () => {
    results.ariaBusy = "true";
    try {
      const asked = request();
      const decided = await decide(asked, signal);
      const { answers } = decided.response;
      const blocks = [...asked.questions].map(([id, own]) => answerBlock(id, own, answers[id]));
      fill(results, unread(decided.response), novelty(decided.response), blocks);
      fill(timing, cost(decided));
      announce(`${plural(blocks.length, "answer")} ready.`);
      results.firstChild.scrollIntoView({ block: "nearest" });
    } catch (error) {
      fill(results, waiting());
      fill(timing);
      throw error;
    } finally {
      results.ariaBusy = null;
    }
  });

  const go = h("button.button.primary", { "aria-keyshortcuts": "Control+Enter" }, "Ask");
  const shortcut = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) go.click();
  };
  addEventListener("keydown", shortcut, { signal });
  const copy = problems.run(() => showSnippets(request(), server.keyed));
  const examples = examplesFor(model).map((example) => {
    const use = () => {
      fillFrom(example);
      reload();
    };
    return button(example.name, use, { class: "chip", "data-key": example.name });
  });
  const choose = (name) => (location.hash = `#/ask/${encodeURIComponent(name)}`);
  const names = models.map(({ name }) => [name, name]);

  return [
    heading(
      "Ask",
      ABOUT,
      field("Model", select(names, model.name, choose, { "data-key": "model" })),
    ),
    h(
      ".columns",
      h(
        "form.stack",
        { onsubmit: submit },
        stateCard(model, problems, model.open && examples),
        card(
          "Questions",
          builder(form.drafts).node,
          h(
            ".spread.actions",
            checkbox("Show evidence", form.explain, (on) => (form.explain = on)),
            h(".tools", button([icon("code"), "Copy as code"], copy), go),
          ),
        ),
      ),
      h(".sticky", card(["Answers", timing], problems.node, results)),
    ),
  ];
}

const waiting = () =>
  empty("bars", "No answers yet", [
    "Press Ask, or ",
    h("kbd", "Ctrl"),
    " ",
    h("kbd", "Enter"),
    ".",
  ]);

function fillFrom({ state, json = false, questions }) {
  Object.assign(form, { text: state, json, images: [], drafts: questions.map(draftOf) });
}

/** A fitted model brings its own questions. Whatever state was typed stays. */
function startFrom(model) {
  const { name, questions } = model;
  if (form.model === null)
    fillFrom(questions.length ? { state: "", questions } : examplesFor(model)[0]);
  else if (questions.length) form.drafts = questions.map(draftOf);
  form.model = name;
}

function stateCard(model, problems, examples) {
  const text = h("textarea", {
    rows: 4,
    value: form.text,
    class: form.json && "code",
    placeholder: model.sees
      ? "Drop or paste an image here, with any text that goes with it."
      : "A message, a document, a record: whatever the questions are about.",
    "aria-label": "State",
    oninput: () => (form.text = text.value),
  });
  const asJson = checkbox("JSON", form.json, (on) =>
    text.classList.toggle("code", (form.json = on)),
  );
  const images = pictures(form.images, problems);
  return images.receive(
    card(
      ["State", asJson, images.picker],
      text,
      images.list,
      examples && h(".tools.examples", h("span.muted", "Examples"), examples),
    ),
  );
}

function request() {
  const assets = new Map(form.images.map(({ asset }, index) => [`<image:${index + 1}>`, asset]));
  const marks = [...assets.keys()];
  if (!form.text.trim() && !marks.length)
    throw new Refusal("The state is empty. Type or paste it.");
  let state = [...marks, form.text].join(" ").trim();
  if (form.json && form.text.trim()) state = marks.length ? [...marks, typedJson()] : typedJson();
  return {
    model: form.model,
    state,
    questions: questionsOf(form.drafts),
    assets: marks.length ? assets : undefined,
    x_explain: form.explain || undefined,
  };
}

function typedJson() {
  try {
    JSON.parse(form.text);
    return new Verbatim(form.text.trim());
  } catch (error) {
    throw new Refusal(`The state is not valid JSON (${error.message}). Fix it, or untick JSON.`);
  }
}
