// The small pieces that every view is made of.

import { fill, h } from "../dom.js";
import { icon } from "./icons.js";

export const button = (label, onclick, attributes = {}) =>
  h("button.button", { type: "button", onclick, ...attributes }, label);

export const iconButton = (name, label, onclick, attributes = {}) =>
  button(icon(name), onclick, { class: "bare", "aria-label": label, title: label, ...attributes });

export const badge = (text, tone, symbol) =>
  h("span.badge", { class: tone }, symbol && icon(symbol), text);

export const heading = (name, about, ...tools) =>
  h(".heading", h("", h("h1", name), h("p.muted", about)), h(".tools", tools));

/** `head` is a title, or a title followed by controls. */
export function card(head, ...children) {
  const [name, ...tools] = [head].flat();
  return h("section.card", h(".card-head", h("h2", name), h(".tools", tools)), children);
}

export const empty = (symbol, name, about, ...actions) =>
  h(".empty", h(".emblem", icon(symbol)), h("h2", name), h("p.muted", about), h(".tools", actions));

export const notice = (text, tone = "warn", symbol = "warning") =>
  h(".notice", { class: tone }, icon(symbol), h("p", text));

export const stat = (name, value, detail) =>
  h(".stat", h("dt", name), h("dd", h("strong", value), detail && h("span.muted", detail)));

/** `options` are [value, text] pairs. A value may be anything. */
export function select(options, chosen, onchange, attributes = {}) {
  const listed = options.map(([value, text]) => h("option", { selected: value === chosen }, text));
  const changed = ({ target }) => onchange(options[target.selectedIndex][0]);
  return h("select", { onchange: changed, ...attributes }, listed);
}

export const field = (name, control) => h("label.field", h("span", name), control);

export function checkbox(name, checked, onchange) {
  const changed = ({ target }) => onchange(target.checked);
  return h("label.check", h("input", { type: "checkbox", checked, onchange: changed }), name);
}

export function table(name, columns, rows) {
  const head = columns.map((column) => (column.nodeType ? column : h("th", column)));
  const grid = h("table", h("thead", h("tr", head)), h("tbody", rows));
  return h(".scroll", { role: "region", "aria-label": name, tabindex: 0 }, grid);
}

/** A place for errors. `run(action)` is a handler that shows the action's error there. */
export function errors() {
  const node = h(".errors", { role: "alert" });
  const show = (error) => {
    if (error.name === "AbortError") return;
    fill(node, notice(error.message, "bad")).scrollIntoView({ block: "nearest" });
  };
  const run = (action) => async (event) => {
    const pressed = event?.submitter ?? event?.currentTarget?.closest?.("button");
    if (event?.type === "submit") event.preventDefault();
    if (pressed?.ariaBusy) return;
    if (pressed) pressed.ariaBusy = "true"; // Disabling it would drop the focus.
    fill(node);
    try {
      await action(event);
    } catch (error) {
      show(error);
    } finally {
      if (pressed) pressed.ariaBusy = null;
    }
  };
  return { node, run, show };
}

/** Calls `take` with the files that are dropped on `node`. */
export function acceptsDrops(node, take) {
  const hover = (on) => (event) =>
    node.classList.toggle("dropping", on && event.dataTransfer.types.includes("Files"));
  node.addEventListener("dragover", hover(true));
  node.addEventListener("dragleave", hover(false));
  node.addEventListener("drop", ({ dataTransfer }) => {
    node.classList.remove("dropping");
    if (dataTransfer.files.length) take([...dataTransfer.files]);
  });
  return node;
}

/** A real file input, which looks like a button. */
export function filePicker(label, take, attributes = {}) {
  const onchange = ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) take(files);
  };
  const { class: tone, ...rest } = attributes;
  const input = h("input.unseen", { type: "file", onchange, ...rest });
  return h("label.button", { class: tone }, input, label);
}

/** A modal dialog, which is gone once it is closed. */
export function dialog(name, ...children) {
  const close = iconButton("close", "Close", () => node.close());
  const attributes = { "aria-label": name, onclose: () => node.remove() };
  const node = h("dialog", attributes, card([name, close], children));
  document.querySelector("main").append(node);
  node.showModal();
  return node;
}
