// Fit: learning from the labels, and each fit's before and after.

import { download, post, remove } from "../api.js";
import { announce, fill, h, refill } from "../dom.js";
import { count, duration, moment, percent, plural, points } from "../format.js";
import { meter } from "../parts/answers.js";
import { badge, button, card, empty, errors, field, notice, select } from "../parts/controls.js";
import { icon } from "../parts/icons.js";

const BOUNDS = [
  [null, "No guarantee"],
  ...[0.01, 0.02, 0.05, 0.1, 0.2].map((rate) => [rate, `At most ${percent(rate)} wrong`]),
];

let maxError = 0.05;

export async function fit(live, { server }) {
  const problems = errors();
  const act = (send) => problems.run(async () => live.update(await send()));
  const results = h(".stack");
  let drawn;
  live.watch((status) => {
    const seen = `${status.fits.length} ${status.model} ${status.fit}`;
    if (seen === drawn) return;
    const about = "Each fit appears here, with its accuracy before and after.";
    const cards = status.fits.map((own) => result(own, live, act, problems));
    refill(results, cards.length ? cards : h(".card", empty("chart", "No fits yet", about)));
    drawn = seen;
  });
  return h(
    ".columns.lopsided",
    h(".stack", starter(live, act, problems), models(live, act, server)),
    results,
  );
}

function starter(live, act, problems) {
  const path = `${live.url}/fitting`;
  const running = () => live.status.fitting?.running;
  const toggle = button(
    "",
    act(() => (running() ? remove(path) : post(path, { max_error: maxError }))),
  );
  const bar = h("progress", { "aria-label": "The fit's current step" });
  const step = h("span.muted.figures");
  const progress = h(".task", bar, step);
  const about = h("p");
  const failure = h("", { role: "alert" });
  let before;
  live.watch(({ fitting, counts, fits }) => {
    const tested = counts.sample
      ? `is tested on a random sample of ${count(counts.sample)}`
      : "has no random sample to be tested on yet";
    fill(about, `Learns from ${plural(counts.teaching, "reviewed row")}, and ${tested}.`);
    const label = running() ? "Cancel" : "Fit";
    if (toggle.textContent !== label) toggle.textContent = label;
    toggle.classList.toggle("primary", !running());
    progress.hidden = !running();
    if (running()) {
      bar.value = fitting.done / (fitting.total || 1);
      step.textContent = `${fitting.title} · ${Math.round(fitting.seconds)} s`;
    }
    if (before?.error !== fitting?.error)
      fill(failure, fitting?.error && notice(fitting.error, "bad"));
    if (before && fits.length > before.fits) announce("The fit is done.");
    before = { error: fitting?.error, fits: fits.length };
  });
  return card(
    "Fit a model",
    about,
    field(
      "Guarantee",
      select(BOUNDS, maxError, (rate) => (maxError = rate)),
    ),
    h(
      "p.muted",
      "With a guarantee, the model flags the answers that a person should check, so that the " +
        "rest are wrong no more often than this.",
    ),
    progress,
    failure,
    problems.node,
    toggle,
  );
}

function models(live, act, server) {
  const { id, slug, base } = live.status;
  const names = server.models
    .filter(({ name, text }) => text && name !== `workbench/${slug}-${id}`)
    .map(({ name }) => [name, name]);
  let model = names.some(([name]) => name === base) ? base : names[0]?.[0];
  const use = button(
    "Answer again",
    act(() => post(`${live.url}/model`, { model })),
  );
  const picker = field(
    "Model",
    select(names, model, (name) => (model = name)),
  );
  const about = h("p.muted", "Your labels and your fits are kept.");
  return h("details.card", h("summary", "Use another model"), h(".stack", picker, about, use));
}

function result(own, live, act, problems) {
  const { url, status } = live;
  const { number } = own;
  const file = `${status.slug}-fit-${number}.zip`;
  const save = problems.run(() => download(`${url}/fits/${number}.zip`, file));
  const inUse = status.fit === number;
  const same = {
    "data-key": `use-${number}`,
    class: !inUse && own === status.fits[0] && "primary",
  };
  const use = inUse
    ? h("a.button", { href: `#/ask/${encodeURIComponent(status.model)}`, ...same }, "Try it in Ask")
    : button(
        "Use this model",
        act(() => post(`${url}/model`, { fit: number })),
        same,
      );
  const replaced = own.replaces ? `fit ${own.replaces}` : "the starting model";
  return card(
    [`Fit ${number}`, inUse && badge("In use", "good", "check")],
    h("p.muted", `${moment(own.created)} · ${duration(own.seconds)} · compared with ${replaced}`),
    own.outcomes.map(outcome),
    inUse && h("p.muted", "The API serves it as ", h("code", status.model), "."),
    h(".tools.end.actions", button([icon("download"), "Download model"], save), use),
  );
}

function outcome({ question, learned_from, comparison, bound, promise }) {
  const { accuracy, ece } = comparison?.overall ?? {};
  const bar = (name, value, tone) =>
    h(
      "li.bar",
      { class: tone },
      h("span.name", name),
      meter(value),
      h("span.value", percent(value)),
    );
  const certified = bound?.gates.some(({ threshold }) => threshold !== null);
  const learned = `Learned from ${plural(learned_from, "label")}.`;
  return h(
    "article.answer",
    { "aria-label": question },
    h(".answer-head", h("h3", question), accuracy && verdict(accuracy)),
    accuracy
      ? [
          h(
            "ul.bars.change",
            bar("Before", accuracy.second),
            bar("After", accuracy.first, "likeliest"),
          ),
          h(
            "p.muted",
            `Accuracy on ${plural(comparison.count, "random row")}. `,
            accuracy.interval &&
              `The 95% interval of the change is ${accuracy.interval.map(points).join(" to ")} points. `,
            `Calibration error went from ${percent(ece.second, 1)} to ${percent(ece.first, 1)}. `,
            learned,
          ),
        ]
      : notice(`${learned} Untested: review some of the random sample, and fit again.`),
    promise && (certified ? notice(promise, "good", "shield") : notice(promise)),
  );
}

function verdict({ difference, interval }) {
  const change = `${points(difference)} points`;
  if (interval?.[0] > 0) return badge(change, "good");
  return interval?.[1] < 0 ? badge(change, "bad") : badge(`${change}, within chance`);
}
