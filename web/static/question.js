// The panel in which the question is put together.

import { all, go, one } from "./address.js";
import { button, fill, h } from "./dom.js";
import { picker } from "./picker.js";

const TOTALS = ["sum", "avg", "min", "max", "count"];

/** The question in the address, as the API takes it. */
export function asked() {
  return { goal: all("goal"), where: all("where"), source: one("source"), sink: one("sink"), have: all("have"), via: all("via"), avoid: all("avoid") };
}

/** The parts of a goal such as `sum(amount@buyer)`. One that is more than that has none. */
export function parts(goal) {
  const [, total = "", inner = goal] = goal.match(new RegExp(`^(${TOTALS.join("|")})\\((.*)\\)$`)) ?? [];
  const [type, role = ""] = inner.split("@");
  return /[()*,]| as /i.test(inner) ? null : { type, role, total };
}

/** A changed question has other plans, so what was chosen for one is forgotten. */
export function change(changes) {
  go({ ...changes, pick: null, bind: null, set: null });
}

export const add = (name) => (value) => change({ [name]: [...all(name), value] });

function remover(name, value, text) {
  const onclick = () => {
    change({ [name]: all(name).filter((each) => each !== value) });
    document.getElementById(name).focus();
  };
  return button("×", onclick, { class: "remove", "aria-label": `Remove ${text}` });
}

function goalRow(goal, place, titleOf) {
  const own = parts(goal);
  if (!own) return h("li.item", h("code", goal), remover("goal", goal, goal));
  const title = titleOf(own.type);
  const edit = (part) => (event) => {
    const { type, role, total } = { ...own, [part]: event.target.value.trim() };
    const inner = role ? `${type}@${role}` : type;
    // The row is drawn again, which must wait until the focus has gone where it is going.
    setTimeout(() => change({ goal: all("goal").with(place, total ? `${total}(${inner})` : inner) }));
  };
  const options = ["", ...TOTALS].map((total) => h("option", { value: total, selected: total === own.total }, total || "each"));
  return h("li.item",
    h("select", { id: `total-${place}`, "aria-label": `Total of ${title}`, onchange: edit("total") }, options),
    h("b", { title }, title),
    h("input.role", { id: `role-${place}`, "aria-label": `Role of ${title}`, placeholder: "@ role", title: "The field that it is reached through", value: own.role, onchange: edit("role") }),
    remover("goal", goal, title));
}

/** `offers` has the sources and sinks that fit the goal, and `titleOf` gives a name as people read it. */
export function questionPanel(offers, titleOf) {
  const lists = new Map();
  const part = (name, label, control) => {
    lists.set(name, h("ul.items"));
    return h(".part", h("label", { for: name }, label), lists.get(name), control);
  };
  const searching = (name, label, placeholder, more) => part(name, label, picker({ id: name, placeholder, picked: add(name), ...more }));
  const end = (name, label, start) =>
    searching(name, label, "Any", {
      kind: "pe",
      accepts: (entry) => entry.summary.startsWith(start),
      suggested: () => offers[`${name}s`].map((each) => ({ name: each.name, summary: start, description: `adds ${each.extra_cost} to the cost` })),
      picked: (value) => change({ [name]: value }),
    });
  const onkeydown = ({ key, target }) => {
    if (key === "Enter" && target.value.trim()) add("where")(target.value.trim(), (target.value = ""));
  };
  const isStep = (entry) => entry.kind !== "flow";
  const element = h("section.panel.question", { "aria-label": "Question" },
    searching("goal", "What do you want to know?", "Search for a type", { kind: "type" }),
    part("where", "Only where", h("input", { id: "where", placeholder: "duration > 600, then Enter", autocomplete: "off", spellcheck: "false", onkeydown })),
    h(".pair", end("source", "From", "source"), end("sink", "Into", "sink")),
    h(".pair", searching("via", "By way of", "A PE or operation", { accepts: isStep }), searching("avoid", "Never using", "A PE or operation", { accepts: isStep })),
    searching("have", "Starting from fields that I have", "Search for a type", { kind: "type" }));

  function update() {
    const focused = document.activeElement.id;
    for (const [name, list] of lists) {
      const row = (value) => h("li.item", name === "where" ? h("code", value) : h("b", titleOf(value)), remover(name, value, value));
      fill(list, all(name).map(name === "goal" ? (goal, place) => goalRow(goal, place, titleOf) : row));
    }
    if (focused) document.getElementById(focused)?.focus();
  }

  return { element, update };
}
