// The plans for a question as cards, or the reasons why there is none.

import { go, one } from "./address.js";
import { withoutSettings } from "./asked.js";
import { button, counted, h } from "./dom.js";
import { drawn } from "./drawing.js";
import { inOurWords, whose } from "./words.js";

/** What sets one meaning of a question apart, such as "the customer's nation_name". */
function reading(plan) {
  const phrases = [];
  for (const [name, written] of Object.entries(plan.roles)) {
    const [type, role = ""] = written.split(/@(.*)/s);
    if (name === "--source") phrases.push(`from ${written}`);
    else phrases.push(role ? `${whose(role)} ${type}` : type);
  }
  return phrases.join(", and ");
}

function badge(plan) {
  if (!plan.proven) return h("span.badge", "not proven cheapest");
  return plan.rank === 1 && h("span.badge", "proven cheapest");
}

function choose(plan) {
  const dropped = one("pick") === plan.id ? {} : withoutSettings();
  go({ ...dropped, pick: plan.id });
  document.getElementById("chosen")?.focus();
}

function card(plan) {
  const lines = (label, selector, texts) => texts.map((text) => h(selector, h("b", `${label} `), text));
  return h(
    "article.panel.plan",
    { "data-id": plan.id },
    h("h3", `Plan ${plan.rank}`, h("span.faint", `cost ${plan.cost}`), badge(plan)),
    reading(plan) && h("p.reading", reading(plan)),
    plan.meaning && h("p.meaning", `${plan.meaning}.`),
    drawn(plan),
    lines("Where", "p.said", plan.filters),
    lines("Totals", "p.said", plan.totals),
    lines("Note", "p.beware", plan.notes.map(inOurWords)),
    lines("Beware", "p.beware", plan.warnings.map(inOurWords)),
    button("Choose", () => choose(plan), { "aria-label": `Choose plan ${plan.rank}` }),
  );
}

function deadEnd({ reasons, timed_out }) {
  let verdict = "There is no plan";
  if (timed_out) verdict = "Time ran out before a plan was found";
  else if (reasons.some(({ kind }) => kind === "unclear")) verdict = "Which do you mean?";
  const item = (detail) => h("li", inOurWords(detail));
  const reason = ({ message, details }) => [h("p", inOurWords(message)), h("ul", details.map(item))];
  return h(".panel.dead-end", h("h2", verdict), reasons.map(reason));
}

/** The server's answer to a request for the `top` plans. */
export function answerView(answer, top) {
  const { plans, exhausted } = answer;
  if (!plans.length) return deadEnd(answer);
  let summary = `${exhausted ? "all possible plans" : "the cheapest"}, found in ${Math.ceil(answer.search_seconds * 1000)} ms`;
  if (answer.timed_out) summary = "time ran out, so there may be more";
  const mayBeMore = plans.length === top && !exhausted;
  return [
    h("h2", { role: "status" }, counted(plans.length, "plan"), h("span.faint", summary)),
    answer.ambiguous && h("p.beware", "The question can mean several things. Choose the plan that says what you mean."),
    h(".plans", plans.map(card), mayBeMore && button("More plans", () => go({ top: top * 2 }), { class: "more" })),
  ];
}
