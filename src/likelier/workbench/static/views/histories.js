// Histories: choosing a transaction model and one of its customers.

import { get, remove, upload } from "../api.js";
import { debounced, fill, h, refill } from "../dom.js";
import { count } from "../format.js";
import {
  badge,
  button,
  card,
  dialog,
  empty,
  errors,
  field,
  filePicker,
  heading,
  iconButton,
  notice,
  select,
} from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { customer } from "./customer.js";

const ABOUT = "One customer's transactions, the answer, and what moved it.";

export async function histories(context) {
  const { server, path, signal } = context;
  const models = server.models.filter((model) => model.history);
  if (!models.length) {
    const commands =
      "likelier simulate dispute --out demo --fit\nlikelier serve --model demo/model";
    const about = "Start the server with one. These commands make one from simulated customers.";
    const hint = empty(
      "clock",
      "No transaction model is served",
      about,
      h("pre.commands", commands),
    );
    return [heading("Histories", ABOUT), h(".card", hint)];
  }
  const model = models.find(({ name }) => name === decodeURIComponent(path[0])) ?? models[0];
  const choose = (name) => (location.hash = `#/histories/${encodeURIComponent(name)}`);
  const names = models.map(({ name }) => [name, name]);
  const choice = select(names, model.name, choose, { "data-key": "model" });
  const head = heading("Histories", ABOUT, field("Model", choice));

  const found = await get("customers", { model: model.name }, signal);
  if (!found.total) return [head, card("Add your customers", tables(model, found, context))];
  const source = found.simulated
    ? badge("Simulated customers", "warn")
    : badge(found.files.cases.name);
  const own = button([icon("upload"), "Use your tables"], () =>
    dialog("Your customers", tables(model, found, context)),
  );
  const problems = errors();
  const shown = h("");
  let latest = new AbortController();
  const open = (row) =>
    problems.run(async () => {
      latest.abort();
      latest = new AbortController();
      const mine = AbortSignal.any([signal, latest.signal]);
      const state = await get("customer", { model: model.name, row }, mine).catch((error) => {
        if (!mine.aborted) fill(shown);
        throw error;
      });
      const view = await customer(model, state, server, mine);
      if (!mine.aborted) fill(shown, view);
    })();
  await open(found.cases[0][0]);
  const bar = h(".spread", picker(model, found, open, problems, signal), h(".tools", source, own));
  return [head, h(".stack", bar, problems.node, shown)];
}

function picker(model, found, open, problems, signal) {
  const list = h(".tools");
  const draw = ({ total, cases }) => {
    const choice = select(cases, null, open, { "aria-label": "Customer" });
    const step = (by) => () => {
      choice.selectedIndex = (choice.selectedIndex + by + cases.length) % cases.length;
      open(cases[choice.selectedIndex][0]);
    };
    const among = total > cases.length && `first ${count(cases.length)} of ${count(total)}`;
    const previous = iconButton("back", "Previous customer", step(-1));
    const controls = [previous, choice, iconButton("forward", "Next customer", step(1))];
    const summary = h("span.muted", { role: "status" }, total ? among : "Nobody matches.");
    refill(list, total > 0 && controls, summary);
  };
  const find = problems.run(async () => {
    const search = input.value.trim();
    const matches = await get("customers", { model: model.name, search }, signal);
    if (search !== input.value.trim()) return;
    draw(matches);
    if (matches.total) await open(matches.cases[0][0]);
  });
  const about = { "aria-label": "Find a customer", placeholder: "Find a customer" };
  const input = h("input", { type: "search", oninput: debounced(find, 200), ...about });
  draw(found);
  return h(".tools", input, list);
}

function tables({ name: model, history }, { files }, { server, reload }) {
  const problems = errors();
  const slot = (kind, name, about, columns) => {
    const status = h("span.muted", { role: "status" });
    const take = problems.run(async ([file]) => {
      fill(status, `Reading ${file.name}…`);
      const sent = upload(`customers/${kind}`, file, server.max_upload_bytes, { model });
      await sent.finally(() => fill(status));
      reload();
    });
    const file = files[kind];
    return h(
      ".question",
      h("h3", name),
      h(
        "p.muted",
        `${about}, with the columns `,
        h("code", columns.filter(Boolean).join(", ")),
        ".",
      ),
      h(
        ".tools",
        filePicker(`Choose the ${kind}`, take),
        file && badge(file.name, "good", "check"),
        status,
      ),
      file?.notices.map((text) => notice(text)),
    );
  };
  const forget = problems.run(async () => {
    await remove("customers", { model });
    reload();
  });
  const { entity, timestamp, event_id, fields } = history;
  const eventColumns = [entity, timestamp, event_id, ...fields.map(({ name }) => name)];
  return [
    slot("cases", "Cases", "A row for each decision", history.columns),
    timestamp && slot("events", "Events", "A row for each transaction", eventColumns),
    problems.node,
    h(
      ".spread",
      h("p.muted", "The server keeps them in memory until it stops."),
      Object.keys(files).length > 0 && button("Forget them", forget),
    ),
  ];
}
