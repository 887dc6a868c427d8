// Charts of one share against another, in SVG.

import { svg } from "../dom.js";
import { percent } from "../format.js";

const [WIDTH, HEIGHT] = [440, 280];
const [LEFT, RIGHT, TOP, BOTTOM] = [60, WIDTH - 18, 12, HEIGHT - 44];
const TICKS = [0, 0.25, 0.5, 0.75, 1];

/** `draw(x, y)` gives the marks. The y axis runs from 0 to `top`, and `label` describes it all. */
export function chart({ label, across, up, top = 1 }, draw) {
  const x = (share) => LEFT + share * (RIGHT - LEFT);
  const y = (share) => BOTTOM - (Math.min(share, top) / top) * (BOTTOM - TOP);
  const text = (content, attributes) => svg("text", attributes, content);
  const grid = TICKS.map((tick) => [
    svg("line.grid", { x1: LEFT, x2: RIGHT, y1: y(tick * top), y2: y(tick * top) }),
    text(percent(tick * top), { x: LEFT - 7, y: y(tick * top) + 4, "text-anchor": "end" }),
    text(percent(tick), { x: x(tick), y: BOTTOM + 17, "text-anchor": "middle" }),
  ]);
  const turned = `translate(11 ${(TOP + BOTTOM) / 2}) rotate(-90)`;
  return svg(
    "svg.chart",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    grid,
    text(across, { x: x(0.5), y: HEIGHT - 6, "text-anchor": "middle" }),
    text(up, { transform: turned, "text-anchor": "middle" }),
    draw(x, y),
  );
}

/** The least top of an axis that holds `value` and has whole percentages at its ticks. */
export const roundTop = (value) =>
  [0.04, 0.08, 0.2, 0.4, 0.6, 0.8].find((top) => top >= value) ?? 1;
