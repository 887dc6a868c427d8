// The question builder. It edits drafts, which become the protocol's questions.

import { Refusal } from "../api.js";
import { fill, h } from "../dom.js";
import { asText } from "../format.js";
import { badge, button, iconButton, select } from "./controls.js";
import { icon } from "./icons.js";

const TYPES = [
  ["choice", "Choice"],
  ["noul", "Yes or no"],
  ["score", "Scale"],
];

const option = (name = "", about = "") => ({ name, about });

export const blankDraft = () => ({ id: "", type: "choice", prompt: "", options: [] });

/** `original` is sent until the draft is edited, since the builder cannot show every question. */
export function draftOf({ id, options: names, type, instructions, criteria, x_names }) {
  const original = { type, instructions, criteria, x_names };
  let options = [];
  if (type === "score") options = criteria.map((level) => option(asText(level)));
  if (type === "choice") {
    original.criteria = new Map((names ?? Object.keys(criteria)).map((n) => [n, criteria[n]]));
    options = [...original.criteria].map(([name, about]) => option(name, asText(about ?? "")));
  }
  return { id, type, prompt: asText(instructions ?? ""), options, original };
}

export const idOf = (draft, index) => draft.id.trim() || `q${index + 1}`;

/** A Map of the protocol's questions by id. Throws for what the server would never see. */
export function questionsOf(drafts) {
  if (!drafts.length) throw new Refusal("Add a question.");
  const questions = new Map();
  drafts.forEach((draft, index) => {
    const id = idOf(draft, index);
    if (questions.has(id)) throw new Refusal(`Two questions are named “${id}”. Rename one.`);
    questions.set(id, draft.original ?? questionOf(draft, `Question ${index + 1}`));
  });
  return questions;
}

function questionOf({ type, prompt, options }, called) {
  const instructions = prompt.trim();
  if (!instructions) throw new Refusal(`${called} is empty. Write it, or remove it.`);
  if (type === "noul") return { type, instructions };
  const given = options.filter(({ name, about }) => name.trim() || (type === "choice" && about));
  const names = given.map(({ name }) => name.trim());
  if (names.includes("")) throw new Refusal(`${called} has an option with no name. Give it one.`);
  if (names.length < 2) throw new Refusal(`${called} needs at least two options.`);
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice) throw new Refusal(`${called} has the option “${twice}” twice. Keep one.`);
  const described = new Map(given.map(({ about }, i) => [names[i], about.trim() || null]));
  return { type, instructions, criteria: type === "score" ? names : described };
}

/** Edits the array `drafts` in place. Call `draw` after changing it from outside. */
export function builder(drafts, onremove = () => {}) {
  const list = h(".questions");
  const draw = () =>
    fill(
      list,
      drafts.map((draft, index) => editor(draft, index, remove)),
    );
  const remove = (draft) => {
    drafts.splice(drafts.indexOf(draft), 1);
    draw();
    add.focus();
    onremove(draft);
  };
  const add = button([icon("plus"), "Add a question"], () => {
    drafts.push(blankDraft());
    draw().lastChild.querySelector("input").focus();
  });
  draw();
  return { node: [list, h(".tools", add)], draw };
}

function editor(draft, index, remove) {
  const options = h("");
  const edited = () => delete draft.original;
  const retype = (type) => {
    draft.type = type;
    edited();
    fill(options, optionList(draft, edited));
  };
  const rename = () => {}; // A name is no part of the question, so the original still holds.
  return h(
    ".question",
    { role: "group", "aria-label": `Question ${index + 1}` },
    h(
      ".question-head",
      input(draft, "prompt", "Question", "What do you want to know?", edited),
      select(TYPES, draft.type, retype, { "aria-label": "Type" }),
      input(draft, "id", "Name", `q${index + 1}`, rename),
      iconButton("close", "Remove this question", () => remove(draft)),
    ),
    draft.column && h("p", badge(`Starts with the labels in “${draft.column}”`, "accent", "table")),
    fill(options, optionList(draft, edited)),
  );
}

function input(holder, name, label, placeholder, edited, attributes = {}) {
  const oninput = ({ target }) => {
    holder[name] = target.value;
    edited();
  };
  const shown = { value: holder[name], "aria-label": label, placeholder, oninput };
  return h(`input.${name}`, { type: "text", autocomplete: "off", ...shown, ...attributes });
}

function optionList({ type, options }, edited) {
  if (type === "noul") return null;
  while (options.length < 2) options.push(option());
  const noun = type === "score" ? "Level" : "Option";
  const list = h("ol.options");
  const change = (at, removed, ...added) => {
    options.splice(at, removed, ...added);
    edited();
    const items = fill(list, options.map(item)).children;
    (items[Math.max(0, at + added.length - 1)]?.querySelector("input") ?? add).focus();
  };
  const item = (own, at) => {
    const onkeydown = (event) => {
      if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing) return;
      event.preventDefault();
      if (options[at + 1]?.name === "") list.children[at + 1].querySelector("input").focus();
      else change(at + 1, 0, option());
    };
    const onpaste = (event) => {
      const lines = event.clipboardData
        .getData("text")
        .split(/\s*\n\s*/)
        .filter(Boolean);
      if (lines.length < 2) return;
      event.preventDefault();
      change(at, own.name ? 0 : 1, ...lines.map((line) => option(...line.split("\t"))));
    };
    const name = `${noun} ${at + 1}`;
    const hint = type === "score" && at === 0 ? "Lowest level" : name;
    return h(
      "li",
      input(own, "name", name, hint, edited, { onkeydown, onpaste }),
      type === "choice" &&
        input(own, "about", `${name}: description`, "Description", edited, { onkeydown }),
      iconButton("close", `Remove ${name.toLowerCase()}`, () => change(at, 1)),
    );
  };
  const label = [icon("plus"), `Add ${type === "score" ? "a level" : "an option"}`];
  const add = button(label, () => change(options.length, 0, option()), { class: "bare small" });
  return [fill(list, options.map(item)), add];
}
