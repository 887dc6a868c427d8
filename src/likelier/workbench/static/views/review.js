// Review: one row at a time, by keyboard. Each label is saved before the next is asked for.

import { get, post } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { asText, count, optionName, probability } from "../format.js";
import { meter } from "../parts/answers.js";
import { badge, button, empty, errors, field, notice, select } from "../parts/controls.js";
import { icon } from "../parts/icons.js";

const ORDERS = [
  ["mixed", "Least certain, with a random sample"],
  ["uncertain", "Least certain only"],
  ["sample", "Random sample only"],
];
const KEYED = 9; // Options past these are found by typing.

let order = "mixed";

export async function review(live, { path, signal }) {
  const { id, questions } = live.status;
  const problems = errors();
  const body = h(".review-body");
  const trail = []; // Where each label was given, for going back.
  let row, step, keys, busy;

  const open = (found, at) => {
    row = found;
    step =
      at ??
      Math.max(
        0,
        questions.findIndex((own) => row && !isLabelled(row, own)),
      );
    draw();
  };
  const next = () => get(`${live.url}/next`, { order }, signal);
  const fetchRow = (number) => get(`${live.url}/rows/${encodeURIComponent(number)}`, null, signal);
  // A key pressed while a label is being saved would answer a row that nobody has seen.
  const alone = (action) =>
    problems.run(async () => {
      if (busy) return;
      busy = body.ariaBusy = "true";
      try {
        await action();
      } finally {
        busy = body.ariaBusy = null;
        node.focus({ preventScroll: true });
      }
    });
  const give = (option) =>
    alone(async () => {
      const question = questions[step];
      const label = { question: question.id, option };
      live.update({ counts: await post(`${live.url}/rows/${row.row}/label`, label) });
      trail.push([row.row, step]);
      // A row that is being corrected goes through every question, and any other skips those done.
      const due = (own) => !isLabelled(row, own) || questions.every((q) => isLabelled(row, q));
      const later = questions.findIndex((own, at) => at > step && due(own));
      row.labels = { ...row.labels, [question.id]: option };
      if (later > 0) open(row, later);
      else open(await next());
      const coming = row ? `${step ? "" : asText(row.state)} ${questions[step].prompt}` : "Done.";
      announce(`Saved. ${coming}`);
    });
  const back = alone(async () => {
    if (!trail.length) return;
    const [number, at] = trail.at(-1);
    open(await fetchRow(number), at);
    trail.pop();
  });

  function draw() {
    const undo = shortcut([icon("undo"), "Back"], "B", back, { disabled: !trail.length });
    keys = new Map([["b", back]]);
    if (!row) {
      const onward = h("a.button.primary", { href: `#/label/${id}/fit` }, "Go to Fit");
      fill(body, empty("check", "Every row is reviewed", "Your labels are saved.", undo, onward));
      return;
    }
    keys.set("s", give(null));
    const skip = shortcut("Can't tell", "S", give(null));
    fill(
      body,
      h(".specimen", h(".tools", h("h2", `Row ${count(row.row + 1)}`), origin(row)), state(row)),
      h(
        ".verdict",
        questions.length > 1 && h("p.muted", `Question ${step + 1} of ${questions.length}`),
        h("h3", questions[step].prompt || questions[step].id),
        choices(questions[step], row, give, keys),
        h(".spread", undo, skip),
      ),
    );
  }

  const onkeydown = (event) => {
    const { key, target, ctrlKey, metaKey, altKey, repeat } = event;
    if (ctrlKey || metaKey || altKey || target.matches("input, select")) return;
    const action = key === "Enter" && target !== node ? null : keys.get(key.toLowerCase());
    if (!action) return;
    event.preventDefault();
    if (!repeat) action();
  };
  const reorder = (chosen) => {
    order = chosen;
    problems.run(async () => open(await next()))();
  };
  const node = h(
    "section.card.review",
    { tabindex: 0, "data-focus": true, "aria-label": "Review", onkeydown },
    body,
    problems.node,
    h(
      ".spread.actions",
      h("span.muted", "Labels are saved as you give them."),
      field("Order", select(ORDERS, order, reorder)),
    ),
  );
  open(await (path.length ? fetchRow(path[0]) : next()));
  history.replaceState(null, "", `#/label/${id}/review`);
  return node;
}

const isLabelled = (row, question) => Object.hasOwn(row.labels, question.id);

const shortcut = (label, key, action, attributes = {}) =>
  button([label, h("kbd", { "aria-hidden": true }, key)], action, {
    "aria-keyshortcuts": key,
    ...attributes,
  });

function origin({ held, answers }) {
  if (held) return badge("Random sample", "accent", "shield");
  return answers ? badge("To learn from", "warn") : badge("Not answered");
}

function state({ state, held, error }) {
  const fields = state?.constructor === Object && Object.entries(state);
  const shown = fields
    ? h(
        "dl",
        fields.map(([name, value]) => [h("dt", name), h("dd", asText(value))]),
      )
    : asText(state);
  return [
    h(".state", { tabindex: 0, role: "region", "aria-label": "State" }, shown),
    error && notice(error),
    held &&
      h("p.muted", "This row measures the model, so its answer is hidden and cannot sway you."),
  ];
}

/** A few options keep their order, so that a key always means the same. Many go likeliest first. */
function choices(question, row, give, keys) {
  const answer = row.held ? null : row.answers?.[question.id];
  const many = question.options.length > KEYED;
  const options = question.options.map((option, at) => ({
    option,
    name: optionName(question, option),
    chance: answer?.values[at],
  }));
  if (many && answer && question.type === "choice") options.sort((a, b) => b.chance - a.chance);
  const given = ({ option }) => option === row.labels[question.id];
  if (many && question.type === "choice") options.sort((a, b) => given(b) - given(a));
  if (answer) keys.set("enter", give(answer.choice));

  const items = options.map(({ option, name, chance }, at) => {
    const key = at < KEYED ? String(at + 1) : null;
    if (key) keys.set(key, give(option));
    const suggested = option === answer?.choice;
    return h(
      "button.choice",
      {
        type: "button",
        class: suggested && "likeliest",
        "aria-pressed": given({ option }),
        "aria-keyshortcuts": [key, suggested && "Enter"].filter(Boolean).join(" ") || null,
        onclick: give(option),
      },
      h("kbd", { "aria-hidden": true, class: !key && "blank" }, key),
      h("span.name", name),
      suggested && h("kbd.wide-only", { "aria-hidden": true }, "Enter"),
      answer && [meter(chance), h("span.value", probability(chance))],
    );
  });
  const list = h(".choices", { role: "group", "aria-label": "Options" }, items);
  return many ? [finder(options, items, keys), list] : list;
}

function finder(options, items, keys) {
  const plain = (text) => text.toLowerCase().replaceAll("_", " ");
  const oninput = () => {
    const typed = plain(input.value).split(" ");
    options.forEach(({ name }, at) => {
      items[at].hidden = !typed.every((word) => plain(name).includes(word));
    });
  };
  const onkeydown = ({ key, isComposing }) => {
    if (key === "Escape") input.closest(".review").focus();
    if (key !== "Enter" || isComposing || !input.value.trim()) return;
    const exact = options.findIndex(({ name }) => plain(name) === plain(input.value.trim()));
    (items[exact] ?? items.find((item) => !item.hidden))?.click();
  };
  const about = { "aria-label": "Find an option", placeholder: "Press / to find an option" };
  const input = h("input", {
    type: "search",
    "aria-keyshortcuts": "/",
    oninput,
    onkeydown,
    ...about,
  });
  keys.set("/", () => input.focus());
  return input;
}
