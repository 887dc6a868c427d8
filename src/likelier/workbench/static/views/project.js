// One project: its progress, and the tab that is open.

import { download, get, post, remove } from "../api.js";
import { announce, fill, h, refill } from "../dom.js";
import { count, duration, plural } from "../format.js";
import { button, dialog, errors, heading, notice, stat } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { fit } from "./fit.js";
import { review } from "./review.js";
import { rows } from "./rows.js";
import { setup } from "./setup.js";

const TABS = new Map([
  ["review", ["Review", review]],
  ["rows", ["Rows", rows]],
  ["fit", ["Fit", fit]],
]);
const FORMATS = { csv: "CSV", xlsx: "Excel", parquet: "Parquet", jsonl: "JSON Lines" };
const POLL_MILLISECONDS = 700;

export async function project(context) {
  const [id, wanted, ...rest] = context.path;
  const url = `projects/${encodeURIComponent(id)}`;
  const status = await get(url, null, context.signal);
  if (!status.counts) return setup(status, context);

  const problems = errors();
  const live = follow(url, status, context.signal, problems);
  const tab = TABS.has(wanted) ? wanted : "review";
  const links = [...TABS].map(([name, [label]]) =>
    h("a", { href: `#/label/${id}/${name}`, "aria-current": name === tab && "page" }, label),
  );
  const about = h("span");
  const figures = h("dl.stats");
  live.watch(({ rows, counts, fit, model }) => {
    fill(about, `${plural(rows, "row")}, answered by ${fit ? `fit ${fit}` : model}`);
    const unread = counts.failed ? `, ${count(counts.failed)} unreadable` : "";
    fill(
      figures,
      stat("Answered", count(counts.answered - counts.failed), `of ${count(rows)}${unread}`),
      stat(
        "Reviewed",
        count(counts.reviewed),
        counts.flagged ? `${count(counts.flagged)} flagged left` : `of ${count(rows)}`,
      ),
      stat("To learn from", count(counts.teaching)),
      stat("Random sample", count(counts.sample), `of ${count(counts.held)} held`),
    );
  });
  return [
    heading(
      status.name,
      about,
      button([icon("download"), "Download table"], () => save(live)),
    ),
    h(
      ".stack",
      h("section.card", { "aria-label": "Progress" }, figures, answering(live, problems)),
      problems.node,
      h("nav.tabs", { "aria-label": "Project" }, links),
      await TABS.get(tab)[1](live, { ...context, path: rest }),
    ),
  ];
}

/** The project's status, kept fresh while the server works on it. */
function follow(url, status, signal, problems) {
  const watchers = [];
  let timer, lost;
  const live = {
    url,
    status,
    watch(watcher) {
      watchers.push(watcher);
      watcher(live.status);
    },
    update(changes) {
      live.status = { ...live.status, ...changes };
      for (const watcher of watchers) watcher(live.status);
      const working = live.status.answering?.running || live.status.fitting?.running;
      if (working && !timer) timer = setTimeout(poll, POLL_MILLISECONDS);
    },
  };
  const poll = async () => {
    const changes = await get(url, null, signal).catch((error) => {
      if (!lost) problems.show(error);
    });
    if (signal.aborted) return;
    if (changes && lost) fill(problems.node);
    [timer, lost] = [null, !changes];
    live.update(changes);
  };
  live.update({});
  return live;
}

function answering(live, problems) {
  const act = (send) => problems.run(async () => live.update(await send(`${live.url}/answering`)));
  // Made once, so that a redraw never takes the button from under a click.
  const toggle = button(
    "",
    act((path) => (live.status.answering?.running ? remove : post)(path)),
  );
  const bar = h("progress", { "aria-label": "Rows answered" });
  const text = h("span.muted.figures");
  const failure = h("", { role: "alert" });
  const node = h(".task", failure, h(".progress", bar, text, toggle));
  let shown;
  live.watch(({ rows, counts, answering: task, fitting }) => {
    if (shown && !node.hidden && counts.answered === rows) announce("Every row is answered.");
    node.hidden = counts.answered === rows;
    Object.assign(bar, { max: rows, value: counts.answered });
    const label = task?.running ? "Pause" : "Go on";
    if (toggle.textContent !== label) toggle.textContent = label;
    text.textContent = !task?.running
      ? "Paused"
      : fitting?.running
        ? "Waiting for the fit"
        : pace(task);
    if (shown?.error !== task?.error) refill(failure, task?.error && notice(task.error, "bad"));
    shown = task ?? {};
  });
  return node;
}

function pace({ done, total, seconds }) {
  if (!done || seconds < 3) return "Answering";
  return `About ${duration(Math.max(1, ((total - done) * seconds) / done))} left`;
}

function save({ url, status }) {
  const problems = errors();
  const buttons = Object.entries(FORMATS).map(([suffix, name]) => {
    const file = `${status.slug}-labelled.${suffix}`;
    return button(
      name,
      problems.run(() => download(`${url}/table.${suffix}`, file)),
    );
  });
  const left = status.rows - status.counts.answered;
  const example = h("code", `${status.questions[0].id}_final`);
  dialog(
    "Download the table",
    h(
      "p",
      "Every row keeps its columns, and gains the model's probabilities and your labels. ",
      example,
      " holds your label where you gave one, and the model's answer elsewhere.",
    ),
    left > 0 && notice(`The model has yet to answer ${plural(left, "row")}.`),
    problems.node,
    h(".tools", buttons),
  );
}
