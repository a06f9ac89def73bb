// The types and metrics that could be added to the goal, each with its extra cost.

import { add } from "./asked.js";
import { button, h } from "./dom.js";

const MOST_IN_VIEW = 18;

function offerButton({ name, extra_cost, asks_back }, titles) {
  const sign = extra_cost < 0 ? "" : "+";
  const cost = h("span.faint", `${sign}${extra_cost}`, asks_back && " ?");
  const take = () => {
    add("goal", name);
    document.getElementById("goal").focus();
  };
  return button([titles.get(name) ?? name, cost], take, {
    class: "offer",
    title: asks_back && "If you add this, you will have to choose between plans",
    "aria-label": `Add ${name}, at a cost of ${extra_cost}`,
  });
}

/** What an exploration found, with the user's own entries before the standard ones. */
export function offersView(found, hasGoal, { entries, titles }) {
  const isStandard = ({ name }) => entries.get(name)?.source === null;
  const offers = [...found.metrics, ...found.types].sort((left, right) => isStandard(left) - isStandard(right));
  if (!offers.length) return [];
  const buttons = offers.map((offer) => offerButton(offer, titles));
  const folded = buttons.splice(MOST_IN_VIEW);
  const remark = found.timed_out ? "the nearest, with their extra cost" : "with the extra cost";
  return [
    h("h2", hasGoal ? "Also within reach" : "Within reach", h("span.faint", remark)),
    h(".chips", buttons),
    folded.length && h("details", h("summary", `${folded.length} more`), h(".chips", folded)),
  ];
}
