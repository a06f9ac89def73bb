// The panel in which the question is put together.

import { all, one } from "./address.js";
import { add, ask, replace } from "./asked.js";
import { conditionBuilder, constraintBuilder, orderBuilder } from "./conditions.js";
import { button, fill, h, options } from "./dom.js";
import { columnText, goalOf, isIdentifier, isNumeric, isTime, parts, PERIODS, quotedName, TOTALS } from "./goals.js";
import { goalMatches, METRIC_TIME } from "./phrases.js";
import { picker } from "./picker.js";
import { BLANKS, CONSTRAINTS, SWITCHES, whose } from "./words.js";

const isData = (entry) => entry.kind === "type" && entry.facet !== "operation";
const isStep = (entry) => entry.kind === "pe" || entry.facet === "operation";

/** One value of a list. `controls` is given a function that changes the value. */
function item(name, value, title, controls) {
  const change = (next) => {
    const previous = row.dataset.value;
    row.dataset.value = next;
    replace(name, previous, next);
  };
  const remove = () => {
    change("");
    document.getElementById(name).focus();
  };
  const row = h(
    "li.item",
    { "data-value": value },
    controls(change),
    button("×", remove, { class: "remove", "aria-label": `Remove ${title}` }),
  );
  return row;
}

/** A condition, a sort key, or a goal that is an expression. */
function textItem(name, text, place) {
  const title = `${name} ${place + 1}`;
  return item(name, text, title, (change) =>
    h("input.text", {
      value: text,
      "aria-label": `Edit ${title}`,
      spellcheck: "false",
      onchange: ({ target }) => change(target.value.trim()),
    }),
  );
}

/** What can be made of a type: its periods and its totals. One of which nothing is known may have any. */
function formsOf(entry, period) {
  const forms = { "": "each" };
  if (period || isTime(entry)) Object.assign(forms, PERIODS);
  if (entry === METRIC_TIME) return forms;
  const { sum, avg, ...ofAnyValue } = TOTALS;
  const addsUp = !entry?.data_type || (isNumeric(entry) && !isIdentifier(entry));
  return { ...forms, ...(addsUp ? TOTALS : ofAnyValue) };
}

/** What a condition can ask of a type. It is unknown for an expression, whose type only the server works out. */
function kindOf(entry) {
  if (isNumeric(entry) || entry?.kind === "metric") return "number";
  if (isTime(entry)) return "time";
  if (entry?.data_type === "string") return "text";
  return entry?.data_type === "boolean" ? "boolean" : "unknown";
}

/** A workflow of tools has files, and no rows to total, to test or to order. */
function isWorkflow(entries) {
  const isFile = (field) => field.includes("&") || entries.get(field)?.facet === "format";
  return [...all("goal"), ...all("have")].some(isFile);
}

/** A goal, with lists of what can be made of its type and of the roles through which it can be reached. */
function goalItem(goal, title, known) {
  const { type, role, total, period } = parts(goal);
  const entry = known.entries.get(type);
  const roles = known.roles.get(type) ?? [];
  const forms = formsOf(entry, period);
  if (total) forms[total] = TOTALS[total];
  const ways = Object.fromEntries([...new Set([...roles, role])].filter(Boolean).map((way) => [way, whose(way)]));

  return item("goal", goal, title, (change) => {
    const onchange = () =>
      change(goalOf({ type, role: roleBox.value, [formBox.value in PERIODS ? "period" : "total"]: formBox.value }));
    const formBox = h("select", { "aria-label": `Total of ${title}`, onchange }, options(forms, total || period));
    const roleBox = h(
      "select.role",
      { "aria-label": `Role of ${title}`, onchange },
      options({ "": "whose?", ...ways }, role),
    );
    const takesTotals = total || period || (entry?.kind !== "metric" && !isWorkflow(known.entries));
    return [takesTotals && formBox, roleBox.length > 1 && roleBox, h("b", title)];
  });
}

/** What a row says and offers, whether it was drawn so or edited since. */
function said(row) {
  return JSON.stringify([
    row.dataset.value,
    ...[...row.querySelectorAll("b, option")].map((element) => element.textContent),
  ]);
}

/** `known` is what has been learnt from the server, as compose.js describes it. */
export function questionPanel(known) {
  const titleOf = (name) =>
    name
      .split("&")
      .map((term) => known.titles.get(term) ?? (known.entries.get(term)?.label || term))
      .join(" in ");
  const lists = new Map();
  const part = (name, label, ...controls) => {
    lists.set(name, h("ul.items"));
    return h(".part", h("label", { for: name }, label), lists.get(name), h(".stack", controls));
  };
  const searching = (name, label, placeholder, more) =>
    part(name, label, picker({ id: name, placeholder, picked: (value) => add(name, value), ...more }));
  const end = (name, label, start) =>
    searching(name, label, "Any", {
      kind: "pe",
      accepts: (entry) => entry.summary.startsWith(start),
      suggested: () =>
        known.offers[`${name}s`].map((offer) => ({
          name: offer.name,
          summary: start,
          description: `adds ${offer.extra_cost} to the cost`,
        })),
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
    return h("input", {
      id: name,
      placeholder: `Or write it: ${example}`,
      autocomplete: "off",
      spellcheck: "false",
      onkeydown,
      onblur,
    });
  }

  /** A format that is picked straight after some data is the format of that field, and no field of its own. */
  const addField = (name) => (value, entry) => {
    const last = all(name).at(-1);
    const lastEntry = known.entries.get(last);
    if (entry && parts(value)?.type === value) known.entries.set(value, entry);
    if (entry?.facet === "format" && lastEntry?.kind === "type" && !lastEntry.facet)
      replace(name, last, `${last}&${value}`);
    else add(name, value);
  };

  /** The columns of the result, as an expression names them. */
  function columns() {
    if (isWorkflow(known.entries)) return [];
    return all("goal").map((goal) => {
      const text = columnText(goal);
      const own = parts(goal);
      if (!own) return { text, title: text, kind: "unknown" };
      const words = [TOTALS[own.total], own.role && whose(own.role), titleOf(own.type), PERIODS[own.period]];
      const isCount = own.total === "count" || own.total === "distinct";
      return {
        text,
        title: words.filter(Boolean).join(" "),
        kind: isCount ? "number" : kindOf(known.entries.get(own.type)),
      };
    });
  }

  /** The columns, and then the types that the goal totals or that are within its reach. */
  function subjects() {
    if (!columns().length) return [];
    const totalled = all("goal")
      .map(parts)
      .filter((goal) => goal?.total || goal?.period)
      .map((goal) => goal.type);
    // If the search for those is not complete, any type of the user's may be among them.
    const own = known.offers.timed_out ? [...known.entries.values()].filter((entry) => entry.source) : [];
    const names = [...totalled, ...[...known.offers.types, ...own].map(({ name }) => name)]
      .filter((name) => known.entries.get(name)?.data_type)
      .sort();
    return [
      ...columns(),
      ...names.map((name) => ({ text: quotedName(name), title: titleOf(name), kind: kindOf(known.entries.get(name)) })),
    ];
  }

  const [conditions, order] = [conditionBuilder(subjects), orderBuilder(columns)];
  const limit = h("input", {
    id: "limit",
    type: "number",
    min: 0,
    placeholder: "All",
    onchange: changeLimit,
    onblur: clearBadLimit,
  });

  function changeLimit() {
    ask({ limit: limit.value || null });
  }

  /** A box for numbers shows text such as `1e`, and gives none of it. */
  function clearBadLimit() {
    if (limit.validity.badInput) limit.value = "";
  }

  const switches = Object.keys(SWITCHES).map((name) =>
    h("input", { type: "checkbox", name, onchange: ({ target }) => ask({ [name]: target.checked ? "true" : null }) }),
  );
  const isGoal = (entry) => isData(entry) || entry.kind === "metric";
  const element = h(
    "section.panel.question",
    { "aria-label": "Question" },
    searching("goal", "What do you want to know?", "Search, as in “total revenue”", {
      search: (text) => goalMatches(text, known.hasSeries),
      accepts: isGoal,
      picked: addField("goal"),
    }),
    part("where", "Only where", conditions.element, typed("where", "duration > 600")),
    h(
      ".pair.uneven",
      part("order_by", "In order of", order.element, typed("order_by", "fare desc")),
      h(".part", h("label", { for: "limit" }, "Rows at most"), limit),
    ),
    h(
      ".switches",
      switches.map((box) => h("label.radio", box, SWITCHES[box.name])),
    ),
    h(".pair", end("source", "From", "source"), end("sink", "Into", "sink")),
    h(
      ".pair",
      searching("via", "By way of", "A PE or operation", { accepts: isStep }),
      searching("avoid", "Never using", "A PE or operation", { accepts: isStep }),
    ),
    searching("have", "Starting from fields that I have", "Search for data, and then its format", {
      kind: "type",
      accepts: isData,
      picked: addField("have"),
    }),
    part("constraint", "Constraints on the steps", constraintBuilder(isStep, isData)),
  );

  function row(name, value, place) {
    const type = name === "goal" && parts(value)?.type;
    if (type) return goalItem(value, titleOf(type), known);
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
