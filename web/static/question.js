// The panel in which the question is put together.

import { all, one } from "./address.js";
import { add, ask, goalOf, parts, PERIODS, quotedName, replace, TOTALS } from "./asked.js";
import { conditionBuilder, constraintBuilder, orderBuilder } from "./conditions.js";
import { button, fill, h, options } from "./dom.js";
import { goalMatches } from "./phrases.js";
import { picker } from "./picker.js";
import { BLANKS, CONSTRAINTS, SWITCHES, whose } from "./words.js";

const isData = (entry) => entry.kind === "type" && entry.facet !== "operation";
const isStep = (entry) => entry.kind === "pe" || entry.facet === "operation";
const isNumeric = (entry) => /^(integer|double|decimal)/.test(entry?.data_type);
const isTime = (entry) => /^(date|timestamp)/.test(entry?.data_type);

/** One value of a list. `controls` is given a function that changes the value. */
function item(name, value, title, controls) {
  const change = (next) => {
    const previous = row.dataset.value;
    row.dataset.value = next;
    replace(name, previous, next);
  };
  const remove = () => (change(""), document.getElementById(name).focus());
  const row = h("li.item", { "data-value": value }, controls(change), button("×", remove, { class: "remove", "aria-label": `Remove ${title}` }));
  return row;
}

/** A condition, a sort key, or a goal that is an expression. */
function textItem(name, text, place) {
  const title = `${name} ${place + 1}`;
  return item(name, text, title, (change) =>
    h("input.text", { value: text, "aria-label": `Edit ${title}`, spellcheck: "false", onchange: ({ target }) => change(target.value.trim()) }));
}

/** A goal, with lists of what can be made of its type and of the `roles` through which it can be reached. */
function goalItem(goal, title, entry, roles) {
  const { type, role, total, period } = parts(goal);
  const forms = { "": "each" };
  if (period || isTime(entry)) Object.assign(forms, PERIODS);
  if (entry?.data_type && !isNumeric(entry)) Object.assign(forms, { min: TOTALS.min, max: TOTALS.max, count: TOTALS.count });
  else Object.assign(forms, TOTALS);
  if (total) forms[total] = TOTALS[total];
  const ways = Object.fromEntries([...new Set([...roles, role])].filter(Boolean).map((each) => [each, whose(each)]));

  return item("goal", goal, title, (change) => {
    const onchange = () => change(goalOf({ type, role: roleBox.value, [formBox.value in PERIODS ? "period" : "total"]: formBox.value }));
    const formBox = h("select", { "aria-label": `Total of ${title}`, onchange }, options(forms, total || period));
    const roleBox = h("select.role", { "aria-label": `Role of ${title}`, onchange }, options({ "": "whose?", ...ways }, role));
    const takesTotals = total || period || (entry?.kind !== "metric" && !type.includes("&"));
    return [takesTotals && formBox, roleBox.length > 1 && roleBox, h("b", title)];
  });
}

/** What a row says and offers, whether it was drawn so or edited since. */
function said(row) {
  return JSON.stringify([row.dataset.value, ...[...row.querySelectorAll("b, option")].map((each) => each.textContent)]);
}

/** `known` has what has been learnt from the server: the `entries` and their `titles` by name, the `roles` of each type, and the `offers`. */
export function questionPanel(known) {
  const titleOf = (name) => name.split("&").map((each) => known.titles.get(each) ?? (known.entries.get(each)?.label || each)).join(" in ");
  const lists = new Map();
  const part = (name, label, ...controls) => {
    lists.set(name, h("ul.items"));
    return h(".part", h("label", { for: name }, label), lists.get(name), h(".stack", controls));
  };
  const searching = (name, label, placeholder, more) => part(name, label, picker({ id: name, placeholder, picked: (value) => add(name, value), ...more }));
  const end = (name, label, start) =>
    searching(name, label, "Any", {
      kind: "pe",
      accepts: (entry) => entry.summary.startsWith(start),
      suggested: () => known.offers[`${name}s`].map((each) => ({ name: each.name, summary: start, description: `adds ${each.extra_cost} to the cost` })),
      picked: (value) => ask({ [name]: value }),
    });

  /** Text that stays in view must count, so leaving the box adds it, as Enter does. */
  function typed(name, example) {
    const commit = ({ target }) => {
      const text = target.value.trim();
      target.value = "";
      if (text) add(name, text);
    };
    const onkeydown = (event) => event.key === "Enter" && commit(event);
    const onblur = (event) => document.hasFocus() && commit(event);
    return h("input", { id: name, placeholder: `Or write it: ${example}`, autocomplete: "off", spellcheck: "false", onkeydown, onblur });
  }

  /** A format that is picked straight after some data is the format of that field, and no field of its own. */
  const addField = (name) => (value, entry) => {
    const last = all(name).at(-1);
    const lastEntry = known.entries.get(last);
    if (entry && parts(value)?.type === value) known.entries.set(value, entry);
    if (entry?.facet === "format" && lastEntry?.kind === "type" && !lastEntry.facet) replace(name, last, `${last}&${value}`);
    else add(name, value);
  };

  /** The columns of the result, as an expression names them. */
  function columns() {
    // A workflow of tools has files, and no rows to test or to order.
    return all("goal").filter((goal) => !goal.includes("&")).map((goal) => {
      const own = parts(goal);
      const alias = goal.match(/ as (\w+|"[^"]+")$/i)?.[1];
      if (!own) return { text: alias ?? goal, title: alias ?? goal };
      const title = [TOTALS[own.total], own.role && whose(own.role), titleOf(own.type), PERIODS[own.period]].filter(Boolean).join(" ");
      const text = own.period ? goal : goalOf({ ...own, type: quotedName(own.type.replace(/^"(.*)"$/, "$1")) });
      return { text, title, isNumeric: own.total === "count" || isNumeric(known.entries.get(own.type)) };
    });
  }

  /** The columns, and then the types that the goal totals or that are within its reach. */
  function subjects() {
    if (!columns().length) return [];
    const totalled = all("goal").map(parts).filter((goal) => goal?.total || goal?.period).map((goal) => goal.type);
    // If the search for those is not complete, any type of the user's may be among them.
    const own = known.offers.timed_out ? [...known.entries.values()].filter((entry) => entry.source) : [];
    const names = [...totalled, ...[...known.offers.types, ...own].map(({ name }) => name)].filter((name) => known.entries.get(name)?.data_type).sort();
    return [...columns(), ...names.map((name) => ({ text: quotedName(name), title: titleOf(name), isNumeric: isNumeric(known.entries.get(name)) }))];
  }

  const [conditions, order] = [conditionBuilder(subjects), orderBuilder(columns)];
  const limit = h("input", { id: "limit", type: "number", min: 0, placeholder: "All", onchange: () => ask({ limit: limit.value || null }) });
  const switches = Object.keys(SWITCHES).map((name) =>
    h("input", { type: "checkbox", name, onchange: ({ target }) => ask({ [name]: target.checked ? "true" : null }) }));
  const isGoal = (entry) => isData(entry) || entry.kind === "metric";
  const element = h("section.panel.question", { "aria-label": "Question" },
    searching("goal", "What do you want to know?", "Search, as in “total revenue”", { search: goalMatches, accepts: isGoal, picked: addField("goal") }),
    part("where", "Only where", conditions.element, typed("where", "duration > 600")),
    h(".pair.uneven", part("order_by", "In order of", order.element, typed("order_by", "fare desc")), h(".part", h("label", { for: "limit" }, "Rows at most"), limit)),
    h(".switches", switches.map((box) => h("label.radio", box, SWITCHES[box.name]))),
    h(".pair", end("source", "From", "source"), end("sink", "Into", "sink")),
    h(".pair", searching("via", "By way of", "A PE or operation", { accepts: isStep }), searching("avoid", "Never using", "A PE or operation", { accepts: isStep })),
    searching("have", "Starting from fields that I have", "Search for data, and then its format", { kind: "type", accepts: isData, picked: addField("have") }),
    part("constraint", "Constraints on the steps", constraintBuilder(isStep, isData)));

  function row(name, value, place) {
    const type = name === "goal" && parts(value)?.type;
    if (type) return goalItem(value, titleOf(type), known.entries.get(type), known.roles.get(type) ?? []);
    if (["goal", "where", "order_by"].includes(name)) return textItem(name, value, place);
    let title = titleOf(value);
    if (name === "constraint") {
      const [kind, ...names] = value.split(" ");
      title = String(CONSTRAINTS[kind] ?? kind).replace(BLANKS, () => titleOf(names.shift() ?? "?"));
    }
    return item(name, value, title, () => h("b", title));
  }

  /** Rows that are right already are left alone, and so keep the focus and what is being typed. */
  function update() {
    const most = one("limit") ?? "";
    if (limit.defaultValue !== most) [limit.defaultValue, limit.value] = [most, most];
    for (const box of switches) box.checked = one(box.name) !== null;
    for (const [name, list] of lists) {
      const rows = all(name).map((value, place) => row(name, value, place));
      if (String(rows.map(said)) !== String([...list.children].map(said))) fill(list, rows);
    }
    conditions.update();
    order.update();
  }

  return { element, update };
}
