// Rows: the table a page at a time, with its answers and labels.

import { get } from "../api.js";
import { debounced, fill, h, refill } from "../dom.js";
import { count, optionName, probability } from "../format.js";
import { badge, empty, errors, field, iconButton, select, table } from "../parts/controls.js";

const FILTERS = [
  ["all", "All rows"],
  ["uncertain", "Least certain first"],
  ["flagged", "Flagged for review"],
  ["reviewed", "Reviewed"],
  ["failed", "Could not be read"],
];

export async function rows(live, { signal }) {
  const { id, questions } = live.status;
  const query = { show: "all", search: "", page: 0 };
  const problems = errors();
  const list = h("");
  const pager = h(".tools");
  const range = h("span.muted.figures", { role: "status" });
  let latest = 0;

  const load = problems.run(async () => {
    const turn = ++latest;
    const found = await get(`${live.url}/rows`, query, signal);
    if (turn === latest) draw(found);
  });
  const change = (changes) => {
    Object.assign(query, { page: 0 }, changes);
    return load();
  };

  function draw({ total, page_rows: size, rows }) {
    const first = query.page * size;
    const columns = [h("th.number", "Row"), "State", ...questions.map((question) => question.id)];
    const lines = rows.map((row) => line(id, questions, row));
    const none = empty("table", "No rows match", "Try another search or filter.");
    fill(list, total ? table("Rows", columns, lines) : none);
    fill(
      range,
      total > 0 && `${count(first + 1)}–${count(first + rows.length)} of ${count(total)}`,
    );
    const turn = (symbol, label, by, possible) =>
      iconButton(symbol, label, () => possible && change({ page: query.page + by }), {
        "aria-disabled": !possible,
        "data-key": symbol,
      });
    refill(
      pager,
      turn("back", "Previous page", -1, first > 0),
      turn("forward", "Next page", 1, first + size < total),
    );
  }

  const oninput = debounced(() => change({ search: search.value.trim() }), 200);
  const search = h("input", {
    type: "search",
    "aria-label": "Search",
    placeholder: "Search",
    oninput,
  });
  const filter = field(
    "Show",
    select(FILTERS, query.show, (show) => change({ show })),
  );
  await load();
  let wasRunning = false;
  live.watch(({ answering }) => {
    if (wasRunning && !answering?.running) load();
    wasRunning = answering?.running;
  });
  return h(
    ".card.rows",
    h(".spread", h(".tools", search, filter), h(".tools", range, pager)),
    problems.node,
    list,
  );
}

function line(id, questions, row) {
  const link = h("a.clamp", { href: `#/label/${id}/review/${row.row}` }, row.state);
  return h(
    "tr",
    h("td.number.muted", count(row.row + 1)),
    h("td.text", row.state && link, row.error && h("p.muted", row.error)),
    questions.map((question) => h("td", cell(question, row))),
  );
}

function cell(question, { labels, answers }) {
  if (Object.hasOwn(labels, question.id)) {
    const label = labels[question.id];
    if (label === null) return badge("Can't tell");
    return badge([h("span.unseen", "Reviewed: "), optionName(question, label)], "good", "check");
  }
  const answer = answers?.[question.id];
  if (!answer) return h("span.muted", "–");
  const text = [
    optionName(question, answer.choice),
    " ",
    h("span.muted", probability(answer.probability)),
  ];
  return answer.review ? badge([h("span.unseen", "Needs review: "), text], "warn", "flag") : text;
}
