// A new project: choosing what the model reads, and what it is asked.

import { Refusal, get, post } from "../api.js";
import { h, refill } from "../dom.js";
import { plural } from "../format.js";
import {
  button,
  card,
  checkbox,
  errors,
  field,
  heading,
  notice,
  select,
  table,
} from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { blankDraft, builder, draftOf, idOf, questionsOf } from "../parts/questions.js";

export async function setup(project, { server, signal, reload }) {
  const columns = await get(`projects/${project.id}/columns`, null, signal);
  const longest = columns.reduce((best, column) => (column.length > best.length ? column : best));
  const read = new Set([longest.name]);
  const models = server.models.filter((model) => model.text);
  const drafts = [];
  let model;

  const offers = h(".tools");
  const drawOffers = () => {
    const taken = (name) => read.has(name) || drafts.some((draft) => draft.column === name);
    const free = columns.filter(({ name, question }) => question && !taken(name));
    refill(offers, free.length > 0 && h("span.muted", "Already has labels?"), free.map(offer));
  };
  const offer = ({ name, question }) => {
    const use = () => {
      const kept = drafts.filter((draft) => draft.prompt.trim() && draft.id !== name);
      drafts.splice(0, Infinity, ...kept, { ...draftOf({ id: name, ...question }), column: name });
      questions.draw().lastChild.querySelector("input").focus();
      drawOffers();
    };
    return button([icon("plus"), `Learn “${name}”`], use, { class: "chip" });
  };
  const questions = builder(drafts, drawOffers);
  const choose = (chosen) => {
    model = chosen;
    if (model?.questions.length) drafts.splice(0, Infinity, ...model.questions.map(draftOf));
    if (!drafts.length) drafts.push(blankDraft());
    questions.draw();
    drawOffers();
  };
  choose(models[0]);

  const problems = errors();
  const onsubmit = problems.run(async () => {
    if (!read.size) throw new Refusal("Tick a column for the model to read.");
    const labels = drafts.map((draft, index) => [idOf(draft, index), draft.column]);
    await post(`projects/${project.id}/setup`, {
      text: columns.map(({ name }) => name).filter((name) => read.has(name)),
      questions: questionsOf(drafts),
      labels: new Map(labels),
      model: model?.name,
    });
    reload();
  });

  // Starting fixes the questions, so an Enter at the end of a field must not do it.
  const onkeydown = (event) => {
    if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
  };

  const size = `${plural(project.rows, "row")} and ${plural(columns.length, "column")}`;
  return [
    heading(project.name, `${size}. Two choices, and the model starts answering.`),
    h(
      "form.stack",
      { onsubmit, onkeydown },
      project.notices.map((text) => notice(text)),
      card("1. Which columns should the model read?", preview(columns, read, drawOffers)),
      card(
        "2. What should it ask of each row?",
        offers,
        questions.node,
        problems.node,
        h(
          ".spread.actions",
          field(
            "Model",
            select(
              models.map((own) => [own, own.name]),
              model,
              choose,
            ),
          ),
          h("button.button.primary", "Answer every row"),
        ),
      ),
    ),
  ];
}

function preview(columns, read, changed) {
  const cells = columns.map((column) => column.cells.map((cell) => h("td", h(".clamp", cell))));
  const heads = columns.map(({ name }, index) => {
    const mark = (on) => {
      for (const cell of [head, ...cells[index]]) cell.classList.toggle("chosen", on);
    };
    const toggle = (on) => {
      read[on ? "add" : "delete"](name);
      mark(on);
      changed();
    };
    const head = h("th", checkbox(name, read.has(name), toggle));
    mark(read.has(name));
    return head;
  });
  const rows = cells[0].map((_, row) =>
    h(
      "tr",
      cells.map((column) => column[row]),
    ),
  );
  return table("The first rows", heads, rows);
}
