// Quality: what a project's random sample, or a model's own report, says of its answers.

import { get } from "../api.js";
import { fill, h, svg } from "../dom.js";
import { count, optionName, percent, plural } from "../format.js";
import { chart, roundTop } from "../parts/charts.js";
import { card, empty, field, heading, notice, select, stat, table } from "../parts/controls.js";

const FEW_ROWS = 100;
const MOST_MATRIX_OPTIONS = 8;

export async function quality({ server, path, signal }) {
  const projects = await get("projects", null, signal);
  const sources = [
    ...projects.flatMap((project) =>
      project.questions.map((question, index) => ({
        path: `${project.id}/${index}`,
        name: `${project.name} › ${question.id}`,
        project,
        question,
      })),
    ),
    ...server.models
      .filter(
        ({ report, name }) => report && !projects.some(({ model, fit }) => fit && model === name),
      )
      .map(({ name }) => ({ path: `model/${encodeURIComponent(name)}`, name })),
  ];
  const source = sources.find((own) => own.path === path.join("/")) ?? sources[0];
  const choose = (own) => (location.hash = `#/quality/${own.path}`);
  const names = sources.map((own) => [own, own.name]);
  const picker = source && field("Of", select(names, source, choose, { "data-key": "source" }));
  const head = (about) => heading("Quality", about, picker);
  const nothing = (about, href, action) => [
    head("How often the model is right, and how far its probabilities can be trusted."),
    h(
      ".card",
      empty("chart", "Nothing measured yet", about, h("a.button.primary", { href }, action)),
    ),
  ];
  if (!source)
    return nothing("Upload a table and review some of its rows.", "#/label", "Label a table");

  const { project, question, name } = source;
  if (!project) {
    const report = await get("report", { model: name }, signal);
    const notes = card(
      "Notes",
      report.notes.map((note) => h("p.muted", note)),
    );
    return [head("From the report that came with the model."), panels(report, [], notes)];
  }
  const url = `projects/${project.id}/quality`;
  const { report, left_out } = await get(url, { question: question.id }, signal);
  if (!report) {
    const about =
      "Only the random sample counts here, and none of it has a label and an answer yet.";
    return nothing(about, `#/label/${project.id}`, "Review rows");
  }
  const warnings = [
    report.count < FEW_ROWS &&
      `With ${plural(report.count, "row")}, these figures are rough. Review more of the random sample.`,
    left_out > 0 && `Left out: ${plural(left_out, "sample row")} with no label or no answer.`,
  ];
  const model = project.fit ? `fit ${project.fit}` : project.model;
  const about = `The answers of ${model} on the random sample. No other row counts.`;
  return [head(about), panels(report, warnings, null, (option) => optionName(question, option))];
}

function panels(report, warnings, notes, named = String) {
  const interval = report.intervals.accuracy?.map((end) => percent(end)).join(" to ");
  const unreviewed =
    report.automated_error !== null && `${percent(report.automated_error, 1)} wrong`;
  return h(
    ".stack",
    warnings.filter(Boolean).map((text) => notice(text)),
    h(
      "section.card",
      { "aria-label": "Summary" },
      h(
        "dl.stats",
        stat("Accuracy", percent(report.accuracy, 1), interval),
        stat("Calibration error", percent(report.ece, 1), "lower is better"),
        report.automated === null
          ? stat("Commonest label", percent(report.majority_accuracy, 1), "to beat")
          : stat("Passed by the guarantee", percent(report.automated), unreviewed),
        stat("Answers scored", count(report.count)),
      ),
    ),
    h(".columns.level", automation(report.automation), reliability(report.reliability)),
    confusions(report, named),
    notes,
  );
}

function automation(curve) {
  const figures = h("dl.stats.compact");
  const cursor = svg("line.cursor");
  const dot = svg("circle.dot", { r: 5 });
  const top = roundTop(Math.max(...curve.map(({ error }) => error)));
  const last = curve.at(-1);
  const label = `Error against the share automated. With all of it, ${percent(last.error, 1)} is wrong.`;
  let move;
  const drawn = chart(
    { label, across: "Share automated", up: "Error among those", top },
    (x, y) => {
      const line = curve.map(({ automated, error }) => `${x(automated)},${y(error)}`).join(" ");
      const area = `${x(curve[0].automated)},${y(0)} ${line} ${x(1)},${y(0)}`;
      move = ({ automated, error }) => {
        const [cx, cy] = [x(automated), y(error)];
        for (const [name, value] of Object.entries({ x1: cx, x2: cx, y1: y(0), y2: y(top) })) {
          cursor.setAttribute(name, value);
        }
        dot.setAttribute("cx", cx);
        dot.setAttribute("cy", cy);
      };
      return [
        svg("polygon.area", { points: area }),
        svg("polyline.line", { points: line }),
        cursor,
        dot,
      ];
    },
  );
  const oninput = () => {
    const point = curve[slider.value];
    const [automated, error] = [percent(point.automated), percent(point.error, 1)];
    move(point);
    slider.ariaValueText = `${automated} automated, ${error} of those wrong`;
    fill(
      figures,
      stat("Automated", automated),
      stat("Wrong among those", error),
      stat("If at least this sure", percent(point.threshold, 1)),
    );
  };
  const slider = h("input.slider", {
    type: "range",
    max: curve.length - 1,
    "aria-label": "Share automated",
    oninput,
  });
  slider.value = curve.findIndex(({ automated }) => automated >= 0.7);
  oninput();
  const about = "Automate the surest answers, and review the rest. Observed, not promised.";
  return card("Automation against error", h("p.muted", about), drawn, slider, figures);
}

function reliability(bins) {
  const said = ({ confidence, accuracy, count }) =>
    `${percent(confidence)} sure and ${percent(accuracy)} right on ${plural(count, "answer")}`;
  const label = `Reliability diagram. ${bins.map(said).join("; ")}.`;
  const drawn = chart(
    { label, across: "How sure the model was", up: "How often it was right" },
    (x, y) => [
      svg("line.diagonal", { x1: x(0), y1: y(0), x2: x(1), y2: y(1) }),
      bins.map((bin) => {
        const at = { cx: x(bin.confidence), cy: y(bin.accuracy), r: 3 + 9 * Math.sqrt(bin.share) };
        return svg("circle.bubble", at, svg("title", said(bin)));
      }),
    ],
  );
  const about = "On the dashed line, 80% sure is 80% right. Below it, the model is too sure.";
  const rows = bins.map((bin) => {
    const cells = [percent(bin.confidence), percent(bin.accuracy), count(bin.count)];
    return h(
      "tr",
      cells.map((cell) => h("td", cell)),
    );
  });
  const numbers = table("Reliability", ["Sure", "Right", "Answers"], rows);
  const key = h("p.muted", "A larger dot holds more answers.");
  return card(
    "Reliability",
    h("p.muted", about),
    drawn,
    key,
    h("details", h("summary", "As a table"), numbers),
  );
}

function confusions({ confusions, by_question }, named) {
  if (!confusions.length)
    return card("Confusions", h("p.muted", "It made no mistake on these rows."));
  const questions = Object.entries(by_question);
  const several = questions.length > 1;
  const rows = confusions.map((mistake) =>
    h(
      "tr",
      several && h("td.muted", mistake.question),
      h("td", named(mistake.label)),
      h("td", named(mistake.answer)),
      h("td.number", count(mistake.count)),
    ),
  );
  const columns = [
    ...(several ? ["Question"] : []),
    "The label",
    "The answer",
    h("th.number", "Times"),
  ];
  const list = card("Commonest mistakes", table("Commonest mistakes", columns, rows));
  const small = questions.filter(([, own]) => own.matrix?.length <= MOST_MATRIX_OPTIONS);
  const grids = small.map(([id, own]) => card(`Confusions of ${id}`, matrix(id, own, named)));
  return grids.length ? h(".columns", h(".stack", grids), list) : list;
}

function matrix(id, { options, matrix }, named) {
  const rows = matrix.map((counts, label) => {
    const total = counts.reduce((sum, value) => sum + value, 0) || 1;
    const cell = (value, answer) => {
      const tone = { class: answer === label ? "right" : "wrong", "--share": value / total };
      return h("td.heat", tone, count(Math.round(value)));
    };
    return h("tr", h("th", { scope: "row" }, named(options[label])), counts.map(cell));
  });
  const heads = options.map((option) => h("th.heat", named(option)));
  return table(`Confusions of ${id}`, ["Label ↓ Answer →", ...heads], rows);
}
