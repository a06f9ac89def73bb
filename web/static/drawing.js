// A plan as a column of steps, with its branches as lines that meet at the joins.

import { h, shape } from "./dom.js";

const JOIN = "urn:flowkb:ns#join";
const LANE = 16;
const DOT = 15;

/** For each step: its lane, the lanes that end in it, and those that are open above and below it. */
function laidOut(steps) {
  const open = [];
  return steps.map((step, place) => {
    const above = open.map(Boolean);
    const ending = step.after.map((id) => open.indexOf(id)).filter((lane) => lane >= 0);
    for (const lane of ending) open[lane] = null;
    const lane = ending.length ? Math.min(...ending) : [...open, null].indexOf(null);
    open[lane] = place < steps.length - 1 ? step.id : null;
    return { step, lane, ending, above, below: open.map(Boolean) };
  });
}

function kindOf(step) {
  if (step.pe === JOIN) return "join";
  if (!step.after.length) return "source";
  return step.adds.length ? "step" : "sink";
}

function gutter({ step, lane, ending, above, below }, lanes) {
  const x = (number) => LANE / 2 + LANE * number;
  const drawing = shape("svg", { width: LANE * lanes, "aria-hidden": "true" });
  for (let number = 0; number < lanes; number++) {
    const isBent = ending.includes(number) && number !== lane;
    if (isBent) drawing.append(shape("path", { d: `M${x(number)} 0Q${x(number)} ${DOT} ${x(lane)} ${DOT}` }));
    else if (above[number] || below[number]) {
      drawing.append(
        shape("line", { x1: x(number), x2: x(number), y1: above[number] ? 0 : DOT, y2: below[number] ? "100%" : DOT }),
      );
    }
  }
  const kind = kindOf(step);
  drawing.append(shape("circle", { cx: x(lane), cy: DOT, r: kind === "join" ? 3 : 5, class: kind }));
  return drawing;
}

function keys(step) {
  const labels = Object.values(step.inputs).map((field) => field?.replace(/^[^.]*\./, "") ?? "?");
  const pairs = labels.flatMap((label, at) => (at % 2 ? [] : `${label} = ${labels[at + 1]}`));
  const kind = step.options.kind === "left" ? "left " : "";
  return pairs.length ? `${kind}join on ${pairs.join(" and ")}` : "put the totals side by side";
}

function words(step) {
  if (step.pe === JOIN) return h("span.faint", keys(step));
  const used = step.adds.filter((field) => field.used_by.length);
  const goals = new Set(used.filter((field) => field.used_by.includes("goal")).map((field) => field.title));
  const chips = [...new Set(used.map((field) => field.title))].map((title) =>
    h(goals.has(title) ? "span.chip.wanted" : "span.chip", title),
  );
  const role = step.id.match(/@\D.*/)?.[0];
  return [h("b", step.title, role && h("span.faint", ` ${role}`)), " ", h("span.chips", chips)];
}

export function drawn(plan) {
  const rows = laidOut([...plan.have, ...plan.steps]);
  const lanes = Math.max(1, ...rows.map((row) => row.lane + 1));
  return h(
    "ol.steps",
    rows.map((row) => h("li", gutter(row, lanes), h("div", words(row.step)))),
  );
}
