// The view in which each change to the question plans again.

import { all, go, note, one } from "./address.js";
import { get, post } from "./api.js";
import { add, asked, goalOf, parts, withoutSettings } from "./asked.js";
import { chosenPanel } from "./chosen.js";
import { afterClick, button, counted, fill, h, latest } from "./dom.js";
import { drawn } from "./drawing.js";
import { questionPanel } from "./question.js";
import { distinctTitles } from "./titles.js";
import { inOurWords, whose } from "./words.js";

const MOST_OFFERS = 18;
const EXPLORING_SECONDS = 2;
const NO_OFFERS = { sources: [], sinks: [], types: [], timed_out: true };

/** What sets one meaning of a question apart, such as "the customer's nation_name". */
function inShort(plan) {
  const phrase = ([name, written]) => (name === "--source" ? `from ${written}` : `${whose(written.replace(/^[^@]*@/, ""))} ${written.split("@")[0]}`);
  return Object.entries(plan.roles).map(phrase).join(", and ");
}

function card(plan) {
  const choose = () => {
    go({ ...(one("pick") !== plan.id && withoutSettings()), pick: plan.id });
    document.getElementById("chosen")?.focus();
  };
  const standing = !plan.proven ? "not proven cheapest" : plan.rank === 1 && "proven cheapest";
  const line = (label, kind) => (text) => h(kind, h("b", `${label} `), text);
  return h("article.panel.plan", { "data-id": plan.id },
    h("h3", `Plan ${plan.rank}`, h("span.faint", `cost ${plan.cost}`), standing && h("span.badge", standing)),
    inShort(plan) && h("p.reading", inShort(plan)),
    plan.meaning && h("p.meaning", `${plan.meaning}.`),
    drawn(plan),
    plan.filters.map(line("Where", "p.said")), plan.totals.map(line("Totals", "p.said")),
    plan.notes.map(inOurWords).map(line("Note", "p.beware")), plan.warnings.map(inOurWords).map(line("Beware", "p.beware")),
    button("Choose", choose, { "aria-label": `Choose plan ${plan.rank}` }));
}

function deadEnd(answer) {
  const reason = (each) => [h("p", inOurWords(each.message)), h("ul", each.details.map((detail) => h("li", inOurWords(detail))))];
  const verdict = answer.reasons.some(({ kind }) => kind === "unclear") ? "Which do you mean?" : "There is no plan";
  return h(".panel.dead-end", h("h2", answer.timed_out ? "Time ran out before a plan was found" : verdict), answer.reasons.map(reason));
}

function offered(found, isEmpty, { entries, titles }) {
  const offer = (each) => button([titles.get(each.name) ?? each.name, h("span.faint", `${each.extra_cost < 0 ? "" : "+"}${each.extra_cost}${each.asks_back ? " ?" : ""}`)], () => (add("goal", each.name), document.getElementById("goal").focus()), { class: "offer", title: each.asks_back && "With this, you will have to choose a plan", "aria-label": `Add ${each.name}, at a cost of ${each.extra_cost}` });
  const isStandard = (each) => entries.get(each.name)?.source === null;
  const goals = [...found.metrics, ...found.types].sort((left, right) => isStandard(left) - isStandard(right));
  const [near, far] = [goals.slice(0, MOST_OFFERS), goals.slice(MOST_OFFERS)];
  return near.length && [
    h("h2", isEmpty ? "Within reach" : "Also within reach", h("span.faint", found.timed_out ? "the nearest, with their extra cost" : "with the extra cost")),
    h(".chips", near.map(offer)),
    far.length && h("details", h("summary", `${far.length} more`), h(".chips", far.map(offer))),
  ];
}

const welcome = () =>
  h(".welcome", h("h1", "Name the data you want"), h("p", "Pick a type, by searching or from those below. flowkb finds the cheapest flows that produce it, and plans again as you go."));

export function compose() {
  const known = { entries: new Map(), titles: new Map(), roles: new Map(), offers: NO_OFFERS };
  const panel = questionPanel(known);
  const [plansPlace, chosenPlace, reachPlace] = [h("section", { "aria-label": "Plans" }), h("div"), h("section.reach", { "aria-label": "Within reach" })];
  const [showPlans, showReach] = [latest(plansPlace), latest(reachPlace)];
  let [plans, planned, isFromLink, isAmbiguous] = [[], null, true, false];
  const current = () => JSON.stringify([asked(), one("top")]);
  // An action that is asked for while the question changes is `due`, and the next plan's panel does it.
  const actions = { due: null, isStale: () => current() !== planned };

  /** The plan that was chosen is gone. Another stands in for it only if the question leaves no doubt of its rows. */
  function chooseAgain() {
    const heir = !isAmbiguous && (plans[0].meaning || plans.length === 1) ? plans[0] : null;
    note({ ...withoutSettings(), pick: heir?.id });
  }

  function showChosen() {
    const isGone = one("pick") && plans.length && !plans.some((each) => each.id === one("pick"));
    if (isGone && !isFromLink) chooseAgain();
    const plan = plans.find((each) => each.id === one("pick"));
    for (const each of plansPlace.querySelectorAll(".plan")) each.classList.toggle("current", each.dataset.id === plan?.id);
    const notice = isFromLink ? "The plan that this link chose is not among these." : "The question has changed, so choose a plan again.";
    if (!one("pick")) actions.due = null;
    fill(chosenPlace, plan && chosenPanel(plan, actions), isGone && !plan && h("p.beware", notice));
  }

  async function plan(signal) {
    if (!all("goal").length && !all("constraint").length) return welcome();
    const top = Math.min(Number(one("top")) || 4, 100);
    const answer = await (await post("plan", { ...asked(), top }, signal)).json();
    [plans, isAmbiguous] = [answer.plans, answer.ambiguous];
    if (!plans.length) return deadEnd(answer);
    const summary = `${answer.exhausted ? "all that there are" : "the cheapest"}, found in ${Math.ceil(answer.search_seconds * 1000)} ms`;
    return [
      h("h2", { role: "status" }, counted(plans.length, "plan"), h("span.faint", answer.timed_out ? "time ran out, so there may be more" : summary)),
      answer.ambiguous && h("p.beware", "The question can mean several things. Choose the plan that says what you mean."),
      h(".plans", plans.map(card), plans.length === top && !answer.exhausted && button("More plans", () => go({ top: top * 2 }), { class: "more" })),
    ];
  }

  async function explore(signal) {
    const { constraints, ...question } = asked();
    // What is within reach is not known under constraints. Where the question is at fault, its plans say so.
    const canExplore = !Object.keys(constraints).length;
    const found = canExplore && (await post("explore", { ...question, timeout: EXPLORING_SECONDS }, signal).then((each) => each.json(), () => null));
    await entriesAreRead;
    if (signal.aborted) return [];
    known.offers = found || NO_OFFERS;
    afterClick(panel.update);
    return found && offered(found, !question.goal.length, known);
  }

  /** The label, the data type and the facet of each name. Without them the controls still work, and offer less. */
  async function readEntries() {
    const lists = await Promise.all(["pes", "types", "metrics"].map((kind) => get(`list/${kind}`).catch(() => [])));
    for (const entry of lists.flat()) known.entries.set(entry.name, entry);
    known.titles = distinctTitles(lists.flat().filter((entry) => !entry.deprecated));
    afterClick(panel.update);
  }

  /** The roles of each goal are those by which the meanings of the question differ, when it is asked with none. */
  async function readRoles(question) {
    const goal = all("goal").map((text) => (parts(text) ? goalOf({ ...parts(text), role: "" }) : text));
    if (goal.length < 2 || all("have").length || all("constraint").length) return;
    const request = { ...asked(), goal, order_by: [], limit: 1, top: 8, timeout: EXPLORING_SECONDS };
    const answer = await post("plan", request).then((each) => each.json(), () => ({ plans: [] }));
    if (question !== planned) return;
    known.roles.clear();
    for (const written of answer.plans.flatMap((plan) => Object.values(plan.roles))) {
      const own = parts(written);
      if (own?.role) known.roles.set(own.type, [...(known.roles.get(own.type) ?? []), own.role]);
    }
    afterClick(panel.update);
  }

  async function update() {
    const question = current();
    if (question !== planned) {
      const [hadMore, shown] = [document.activeElement.matches(".more"), plans.length];
      [plans, planned, isFromLink] = [[], question, planned === null];
      panel.update();
      showChosen();
      // What was within reach of the last question may not be of this one.
      showReach(() => []);
      await showPlans(plan);
      if (question !== planned) return;
      if (hadMore) [...plansPlace.querySelectorAll(".plan > button")].slice(shown - 1, shown + 1).pop()?.focus();
      showReach(explore);
      readRoles(question);
    }
    showChosen();
  }

  const entriesAreRead = readEntries();
  return { element: h(".split", panel.element, h(".results", plansPlace, chosenPlace, reachPlace)), update };
}
