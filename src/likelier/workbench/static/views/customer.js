// One customer: edit the note or remove a transaction, and the answer follows.

import { decide } from "../api.js";
import { announce, debounced, fill, h, refill } from "../dom.js";
import { asText, plural, points, title, words } from "../format.js";
import { chances, cost, novelty } from "../parts/answers.js";
import { button, card, errors, field, iconButton, select } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { showSnippets } from "../parts/snippets.js";
import { headline, surface } from "../parts/surfaces.js";
import { describe, focusOf, timeline, when } from "../parts/timeline.js";

const SMALLEST_EFFECT = 0.001;

export async function customer(model, state, server, signal) {
  const events = state.events ?? [];
  const removed = new Set();
  const problems = errors();
  const [timing, answer, reasons, history] = [h("span"), h(".stack"), h(".stack"), h(".stack")];
  let text = state.text ?? "";
  let original, response, explained;
  let latest = 0;

  const request = (explain) => ({
    model: model.name,
    state: {
      ...state,
      text: text || undefined,
      events: state.events?.filter((event) => !removed.has(event)),
    },
    x_explain: explain || undefined,
  });
  const ask = problems.run(async () => {
    const turn = ++latest;
    answer.ariaBusy = "true";
    // Evidence reads the history many times, which can pass the server's limit on tokens.
    const decided = await decide(request(true), signal).catch((error) =>
      error.status === 422 ? decide(request(false), signal) : Promise.reject(error),
    );
    if (turn !== latest) return;
    answer.ariaBusy = null;
    response = decided.response;
    original ??= response;
    explained ??= response.x_headline?.dominant_treatment ?? model.questions[0].id;
    fill(timing, cost(decided));
    fill(answer, novelty(response), surface(model, response, original));
    if (response !== original) announce(headline(model, response));
    explain();
  });
  const toggle = (event) => {
    if (!removed.delete(event)) removed.add(event);
    explain();
    ask();
  };

  function explain() {
    const question = model.questions.find(({ id }) => id === explained);
    const own = response.answers[explained];
    const [top] = chances(question, own).reduce((a, b) => (b[1] > a[1] ? b : a));
    const moving = (own.x_evidence ?? [])
      .filter(({ effect }) => Math.abs(effect) >= SMALLEST_EFFECT)
      .map(({ part, effect }) => {
        const same = (event) => !removed.has(event) && asText(event) === asText(part);
        return { part, effect, event: events.find(same) };
      });
    const item = ({ part, effect, event }, index) =>
      h(
        "li",
        h("span.effect", { class: effect > 0 ? "for" : "against" }, points(effect)),
        event ? h("span", describe(model.history, event)) : h("q", asText(part)),
        event &&
          iconButton("close", "Remove this transaction", () => toggle(event), {
            "data-key": index,
          }),
      );
    const none = own.x_evidence
      ? "No single part moves it."
      : "Too long to explain within the server's limits.";
    refill(
      reasons,
      h(
        "p.muted",
        moving.length ? `In points for “${words(top)}”, against leaving that part out.` : none,
      ),
      h("ul.reasons", moving.map(item)),
    );
    const effects = new Map(moving.map(({ event, effect }) => [event, effect]));
    drawTimeline({ effects, removed });
  }

  const drawTimeline = timeline(history, model.history, state, toggle);
  const askSoon = debounced(ask, 250);
  const oninput = () => {
    text = note.value;
    askSoon();
  };
  const note = h("textarea", {
    rows: 2,
    value: text,
    "aria-label": "Note",
    placeholder: "No note",
    oninput,
  });
  const reset = () => {
    removed.clear();
    note.value = text = state.text ?? "";
    ask();
  };
  await ask();

  const names = model.questions.map(({ id }) => [id, title(id)]);
  const choose = (id) => {
    explained = id;
    if (response) explain();
  };
  const facts = Object.entries(state.features ?? {});
  const focus = focusOf(model.history, state);
  if (focus) facts.unshift(["About", describe(model.history, focus)]);
  const copy = () => showSnippets(request(false), server.keyed);
  const size =
    state.events && `${plural(events.length, "transaction")} before ${when(state.as_of)}`;
  return h(
    ".columns.customer",
    h(
      ".stack",
      card(["Answer", timing], problems.node, answer),
      card(
        ["The case", button([icon("undo"), "Undo edits"], reset, { class: "bare small" })],
        model.history.note && note,
        facts.length > 0 &&
          h(
            "dl.facts",
            facts.map(([n, v]) => [h("dt", n), h("dd", asText(v))]),
          ),
        h(".tools", button([icon("code"), "Copy as code"], copy, { class: "small" })),
      ),
    ),
    h(
      ".stack",
      card(
        ["What moved it", names.length > 1 && field("For", select(names, explained, choose))],
        reasons,
      ),
      state.events && card("Timeline", h("p.muted", size), history),
    ),
  );
}
