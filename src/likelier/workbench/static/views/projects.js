// Label: uploading a table, and the projects so far.

import { get, remove, upload } from "../api.js";
import { fill, h } from "../dom.js";
import { count, moment, plural } from "../format.js";
import {
  acceptsDrops,
  badge,
  button,
  card,
  dialog,
  empty,
  errors,
  filePicker,
  heading,
  iconButton,
  table,
} from "../parts/controls.js";

const STEPS = [
  ["Ask", "Pick the column to read and the questions. The model answers every row."],
  ["Review", "Check the least certain rows first, with a random sample mixed in."],
  ["Fit", "Learn from your labels, see the gain, and download the table and the model."],
];

export async function projects({ server, signal, reload }) {
  const all = await get("projects", null, signal);
  const problems = errors();
  const status = h("p.muted", { role: "status" });
  const take = problems.run(async ([file]) => {
    fill(status, `Reading ${file.name}…`);
    try {
      const { id } = await upload("project", file, server.max_upload_bytes);
      if (!signal.aborted) location.hash = `#/label/${id}`;
    } finally {
      fill(status);
    }
  });
  const formats = `CSV, TSV, Excel, Parquet or JSON Lines, up to ${server.max_upload_bytes >> 20} MB.`;
  const picker = filePicker("Choose a file", take, { class: "primary" });
  const zone = h(".dropzone", empty("upload", "Drop a table here", formats, picker), status);
  const steps = STEPS.map(([name, about]) => h("li", h("h2", name), h("p.muted", about)));
  const columns = ["Table", h("th.number", "Rows"), h("th.number.wide-only", "Reviewed"), "Status"];
  const rest = [h("th.wide-only", "Uploaded"), h("th", h("span.unseen", "Delete"))];
  const rows = all.map((project) => row(project, problems, reload));
  return [
    heading(
      "Label and review",
      "Answer every row of a table, and teach the model where it is unsure.",
    ),
    h(
      ".stack",
      acceptsDrops(zone, take),
      problems.node,
      all.length
        ? card("Projects", table("Projects", [...columns, ...rest], rows))
        : h("ol.steps", steps),
    ),
  ];
}

function row(project, problems, reload) {
  const { id, name, counts } = project;
  const confirm = () => {
    const destroy = problems.run(async () => {
      asking.close();
      await remove(`projects/${id}`);
      reload();
    });
    const lost = `${plural(counts?.reviewed ?? 0, "reviewed row")} and any fitted models`;
    const asking = dialog(
      `Delete ${name}?`,
      h("p", `The server's copy of the table goes for good, with its ${lost}.`),
      h(
        ".tools.end",
        button("Keep it", () => asking.close()),
        button("Delete", destroy, { class: "danger" }),
      ),
    );
  };
  return h(
    "tr",
    h("th", { scope: "row" }, h("a", { href: `#/label/${id}` }, name)),
    h("td.number", count(project.rows)),
    h("td.number.wide-only", count(counts?.reviewed ?? 0)),
    h("td", standing(project)),
    h("td.muted.wide-only", moment(project.created)),
    h("td.number", iconButton("trash", `Delete ${name}`, confirm)),
  );
}

function standing({ counts, rows, answering, fitting, fit }) {
  if (!counts) return badge("Needs questions", "warn");
  if (fitting?.running) return badge("Fitting", "accent");
  if (answering?.running) return badge("Answering", "accent");
  if (counts.answered < rows) return badge("Paused");
  return badge(fit ? `Answered by fit ${fit}` : "Answered", "good");
}
