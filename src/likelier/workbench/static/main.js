// The router. A view is an async function from its context to an element.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { button, empty } from "./parts/controls.js";
import { ask } from "./views/ask.js";
import { histories } from "./views/histories.js";
import { project } from "./views/project.js";
import { projects } from "./views/projects.js";
import { quality } from "./views/quality.js";
import { unlock } from "./views/unlock.js";

const VIEWS = new Map([
  ["ask", ask],
  ["label", (context) => (context.path.length ? project(context) : projects(context))],
  ["histories", histories],
  ["quality", quality],
]);

const main = document.querySelector("main");
let shown = new AbortController();

async function show(moved) {
  shown.abort();
  const { signal } = (shown = new AbortController());
  const [wanted, ...path] = location.hash.slice(2).split("/").filter(Boolean);
  const name = VIEWS.has(wanted) ? wanted : "ask";
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · Likelier`;
  }
  const { key } = document.activeElement.dataset;
  main.inert = true;
  let view;
  try {
    const server = await get("server", null, signal);
    view = await VIEWS.get(name)({ server, path, signal, reload: () => show(true) });
  } catch (error) {
    view = error.status === 401 ? unlock(() => show(true)) : failure(error);
  }
  if (signal.aborted) return;
  fill(main, view).inert = false;
  // A control that redraws the whole view, such as a choice of model, keeps the focus.
  const again = key && main.querySelector(`[data-key="${CSS.escape(key)}"]`);
  const target = again || main.querySelector("[data-focus]") || (moved && main);
  if (target) target.focus({ preventScroll: true });
}

function failure(error) {
  const again = button("Try again", () => show(true), { class: "primary" });
  const explained = empty("warning", "This view could not be loaded", error.message, again);
  return h(".card.alone", { role: "alert" }, h("h1.unseen", "Error"), explained);
}

addEventListener("hashchange", () => {
  scrollTo(0, 0);
  show(true);
});
// A file dropped beside its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
show();
