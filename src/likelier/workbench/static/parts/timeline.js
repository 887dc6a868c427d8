// A customer's transactions as a strip and as a list, with the influential ones marked.

import { h, refill, svg } from "../dom.js";
import { asText, plural, points, title } from "../format.js";
import { badge, button, iconButton, table } from "./controls.js";

const PAGE = 100;
const MOST_STEMS = 500;
const [WIDTH, HEIGHT, MARGIN] = [720, 96, 8];

/** The server's times have no zone, so they are shown as they are. */
export const when = (time) => time.slice(0, 16).replace("T", " ");

const instant = (time) => Date.parse(`${time}Z`);
const amountOf = ({ fields }) => {
  const numbers = fields.filter(({ kind }) => kind === "number");
  return (numbers.find(({ name }) => /amount/i.test(name)) ?? numbers[0])?.name;
};

function shown(history, name, value) {
  if (value === undefined || value === null) return "";
  if (name !== amountOf(history)) return asText(value);
  return value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 6 });
}

export function describe(history, event) {
  const cells = history.fields.slice(0, 2).map(({ name }) => shown(history, name, event[name]));
  return [when(event[history.timestamp]), ...cells].filter(Boolean).join(" · ");
}

/** The transaction that the case is about, if it is about one. */
export const focusOf = ({ event_id }, { events, focus }) =>
  focus && events.find((event) => event[event_id] === focus);

/** Gives a function that draws into `node`. `effects` and `removed` are keyed by event. */
export function timeline(node, history, state, toggle) {
  const events = state.events ?? [];
  const focus = focusOf(history, state);
  const isFocus = (event) => event === focus;
  const columns = history.fields.map(({ name, kind }) => h("th", { class: kind }, title(name)));
  const body = h("tbody");
  const list = table(
    "Transactions",
    [h("th", h("span.unseen", "Remove")), "When", "Effect", ...columns],
    [],
  );
  list.querySelector("tbody").replaceWith(body);
  list.classList.add("ledger");
  const [picture, more] = [h(""), h(".tools")];
  node.append(picture, list, more);
  let most = PAGE;

  return function draw(marks) {
    const { effects, removed } = marks;
    const tone = (event) =>
      removed.has(event)
        ? "removed"
        : isFocus(event)
          ? "focus"
          : effects.has(event) && (effects.get(event) > 0 ? "for" : "against");
    const row = (event, index) => {
      const [symbol, verb] = removed.has(event) ? ["undo", "Restore"] : ["close", "Remove"];
      const label = `${verb} ${describe(history, event)}`;
      const control = iconButton(symbol, label, () => toggle(event), { "data-key": index });
      const effect =
        effects.has(event) && h("span.effect", { class: tone(event) }, points(effects.get(event)));
      return h(
        "tr",
        { class: tone(event) },
        h("td", !isFocus(event) && control),
        h("td.figures", when(event[history.timestamp])),
        h("td", isFocus(event) ? badge("This case") : effect),
        history.fields.map(({ name, kind }) =>
          h("td", { class: kind }, shown(history, name, event[name])),
        ),
      );
    };
    const older = () => {
      most += PAGE;
      draw(marks);
    };
    const left = events.length - most;
    refill(picture, events.length > 1 && strip(history, state, tone));
    refill(body, events.slice(-most).reverse().map(row));
    refill(
      more,
      left > 0 &&
        button(`Show older (${plural(left, "transaction")})`, older, { "data-key": "more" }),
    );
  };
}

function strip(history, { events: all, as_of, focus }, tone) {
  const events = all.slice(-MOST_STEMS);
  const amount = amountOf(history);
  const size = (event) => Math.sqrt(Math.abs(event[amount] ?? 1));
  const tallest = Math.max(...events.map(size)) || 1;
  const first = events[0][history.timestamp];
  const span = instant(as_of) - instant(first);
  const stem = (event) => {
    const x =
      MARGIN + ((instant(event[history.timestamp]) - instant(first)) / span) * (WIDTH - 2 * MARGIN);
    const y = HEIGHT - 3 - (size(event) / tallest) * (HEIGHT - 3 - MARGIN);
    return svg(
      "g",
      { class: tone(event) },
      svg("title", describe(history, event)),
      svg("line", { x1: x, x2: x, y1: HEIGHT, y2: y }),
      svg("circle", { cx: x, cy: y, r: tone(event) ? 4.5 : 2 }),
    );
  };
  const marksLast = events.toSorted((a, b) => Boolean(tone(a)) - Boolean(tone(b)));
  const label = "The transactions over time. The table below lists them.";
  const key = (name, text) => h("span.key", { class: name }, text);
  return [
    svg(
      "svg.strip",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
      marksLast.map(stem),
    ),
    h(
      ".spread.legend",
      h("span", first.slice(0, 10)),
      h(
        "span.tools",
        focus && key("focus", "This case"),
        key("for", "For"),
        key("against", "Against"),
      ),
      h("span", as_of.slice(0, 10)),
    ),
  ];
}
