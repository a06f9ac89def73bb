// The view in which each change to the question plans again.

import { all, note, one } from "./address.js";
import { get, post } from "./api.js";
import { asked, withoutSettings } from "./asked.js";
import { answerView } from "./cards.js";
import { chosenPanel } from "./chosen.js";
import { afterClick, fill, h, latest } from "./dom.js";
import { goalOf, parts } from "./goals.js";
import { offersView } from "./offers.js";
import { METRIC_TIME } from "./phrases.js";
import { notePins, takenNamesPanel } from "./pins.js";
import { questionPanel } from "./question.js";
import { distinctTitles } from "./titles.js";

const EXPLORING_SECONDS = 2;
const NO_OFFERS = { sources: [], sinks: [], types: [], timed_out: true };

const welcome = () =>
  h(
    ".welcome",
    h("h1", "Name the data you want"),
    h(
      "p",
      "Search for a type, or pick one below. flowkb finds the cheapest flows that produce it, and plans again after each change.",
    ),
  );

/** Whether some metric has a time of its own. An entry does not say. */
async function hasSeries() {
  const reply = await post("query", { query: "ASK { ?metric a <urn:flowkb:ns#Series> }" }).catch(() => null);
  return reply !== null && (await reply.json()).holds;
}

export function compose() {
  // What has been learnt from the server.
  const known = {
    entries: new Map(), // By short name.
    namesakes: new Map(), // All the entries of each short name, in lower case.
    titles: new Map(),
    hasSeries: Promise.resolve(false),
    roles: new Map(), // Those of each type in the goal.
    offers: NO_OFFERS,
  };
  const panel = questionPanel(known);
  const plansPlace = h("section", { "aria-label": "Plans" });
  const chosenPlace = h("div");
  const reachPlace = h("section.reach", { "aria-label": "Within reach" });
  const showPlans = latest(plansPlace);
  const showReach = latest(reachPlace);
  let plans = [];
  let planned = null; // The question that those plans are for.
  let isFromLink = true;
  let isAmbiguous = false;
  const current = () => JSON.stringify([asked(), one("top")]);
  // An action that is asked for while the question changes is `due`, and the next plan's panel does it.
  const actions = { due: null, isStale: () => current() !== planned };

  /** The plan that was chosen is gone. Another stands in for it only if the question leaves no doubt of its rows. */
  function chooseAgain() {
    const heir = !isAmbiguous && (plans[0].meaning || plans.length === 1) ? plans[0] : null;
    note({ ...withoutSettings(), pick: heir?.id });
  }

  function showChosen() {
    const isPicked = ({ id }) => id === one("pick");
    const isGone = one("pick") && plans.length && !plans.some(isPicked);
    if (isGone && !isFromLink) chooseAgain();
    const plan = plans.find(isPicked);
    for (const card of plansPlace.querySelectorAll(".plan")) card.classList.toggle("current", isPicked(card.dataset));
    const notice = isFromLink
      ? "The plan in this link is not among those that were found."
      : "The question has changed, so choose a plan again.";
    if (!one("pick")) actions.due = null;
    fill(chosenPlace, plan && chosenPanel(plan, actions), isGone && !plan && h("p.beware", notice));
  }

  async function plan(signal) {
    if (!all("goal").length && !all("constraint").length) return welcome();
    const top = Math.min(Number(one("top")) || 4, 100);
    const isPinned = all("pin").length > 0;
    const answer = await (await post("plan", { ...asked(), top }, signal)).json();
    if (isPinned) await entriesAreRead;
    if (signal.aborted) return [];
    const warning = takenNamesPanel(known.namesakes, planAgain);
    if (warning) return warning;
    plans = answer.plans;
    isAmbiguous = answer.ambiguous;
    return answerView(answer, top);
  }

  function planAgain() {
    planned = null;
    update();
  }

  async function explore(signal) {
    const { constraints, ...question } = asked();
    // What is within reach is not known under constraints. Where the question is at fault, its plans say so.
    const canExplore = !Object.keys(constraints).length;
    const found =
      canExplore &&
      (await post("explore", { ...question, timeout: EXPLORING_SECONDS }, signal).then(
        (reply) => reply.json(),
        () => null,
      ));
    await entriesAreRead;
    if (signal.aborted) return [];
    known.offers = found || NO_OFFERS;
    afterClick(panel.update);
    return found && offersView(found, question.goal.length > 0, known);
  }

  /** The label, the data type and the facet of each name. Without them the controls still work, and offer less. */
  async function readEntries() {
    const lists = await Promise.all(["pes", "types", "metrics"].map((kind) => get(`list/${kind}`).catch(() => [])));
    const entries = lists.flat();
    for (const entry of [METRIC_TIME, ...entries]) known.entries.set(entry.name, entry);
    known.namesakes = Map.groupBy(entries, (entry) => entry.name.toLowerCase());
    known.titles = distinctTitles(entries.filter((entry) => !entry.deprecated));
    notePins(known.namesakes);
    afterClick(panel.update);
    if (entries.some((entry) => entry.kind === "metric")) known.hasSeries = hasSeries();
  }

  /** The roles of each goal are those by which the meanings of the question differ, when it is asked with none. */
  async function readRoles(question) {
    const goal = all("goal").map((text) => (parts(text) ? goalOf({ ...parts(text), role: "" }) : text));
    if (goal.length < 2 || all("have").length || all("constraint").length) return;
    const request = { ...asked(), goal, order_by: [], limit: 1, top: 8, timeout: EXPLORING_SECONDS };
    const answer = await post("plan", request).then(
      (reply) => reply.json(),
      () => ({ plans: [] }),
    );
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
      const hadMore = document.activeElement.matches(".more");
      const shown = plans.length;
      isFromLink = planned === null;
      planned = question;
      plans = [];
      notePins(known.namesakes);
      panel.update();
      showChosen();
      // What was within reach of the last question may not be of this one.
      showReach(() => []);
      await showPlans(plan);
      if (question !== planned) return;
      if (hadMore)
        [...plansPlace.querySelectorAll(".plan > button")]
          .slice(shown - 1, shown + 1)
          .pop()
          ?.focus();
      showReach(explore);
      readRoles(question);
    }
    showChosen();
  }

  const entriesAreRead = readEntries();
  return { element: h(".split", panel.element, h(".results", plansPlace, chosenPlace, reachPlace)), update };
}
