// Controls that build a condition, a sort key or a constraint from lists, and add it to the question.

import { add, orderBy } from "./asked.js";
import { button, fill, h, options } from "./dom.js";
import { picker } from "./picker.js";
import { BLANKS, CONSTRAINTS } from "./words.js";

// In words, a field that is empty "is not" any value. With `<>`, its row would be dropped.
const OPERATORS = {
  "=": "is",
  "IS DISTINCT FROM": "is not",
  IN: "is one of",
  ">": "is over",
  ">=": "is at least",
  "<": "is under",
  "<=": "is at most",
  contains: "contains",
  "IS NULL": "is empty",
  "IS NOT NULL": "is not empty",
};
const TIME_WORDS = { ">": "is after", ">=": "is on or after", "<": "is before", "<=": "is on or before" };
const EXAMPLES = { time: "Such as 2024-01-31", boolean: "true or false" };

const takesValue = (operator) => !operator.endsWith("NULL");

function operatorsFor(kind) {
  const { contains, ...ofAnyValue } = OPERATORS;
  if (kind === "time") return { ...ofAnyValue, ...TIME_WORDS };
  return kind === "number" || kind === "boolean" ? ofAnyValue : OPERATORS;
}

/** Text in quotes is checked against the field's data type, so only what is surely a number goes without them. */
function literal(text, kind) {
  return kind === "number" && /^-?\d+(\.\d+)?$/.test(text) ? text : `'${text.replaceAll("'", "''")}'`;
}

function conditionText({ text: field, kind }, operator, value) {
  if (!takesValue(operator)) return `${field} ${operator}`;
  if (operator === "contains") return `contains(lower(${field}), ${literal(value.toLowerCase(), "text")})`;
  if (operator !== "IN") return `${field} ${operator} ${literal(value, kind)}`;
  // A comma is no separator, since names and numbers have them.
  const members = value
    .split(";")
    .map((member) => member.trim())
    .filter(Boolean);
  return `${field} IN (${members.map((member) => literal(member, kind)).join(", ")})`;
}

/** Give a list these options, unless it has them already. Filling it again would close it. */
function setOptions(list, titles) {
  const present = [...list.options].map((option) => [option.value, option.text]);
  if (String(present) !== String(Object.entries(titles))) fill(list, options(titles, list.value));
}

/** `subjects` gives what can be tested, each with its `text`, its `title` and its `kind` of value. */
export function conditionBuilder(subjects) {
  const subject = h("select", { "aria-label": "Field to test", onchange: suitSubject });
  const operator = h("select", { "aria-label": "Test", onchange: suitSubject });
  const value = h("input", {
    "aria-label": "Value",
    autocomplete: "off",
    onkeydown: ({ key }) => key === "Enter" && commit(),
  });
  const chosen = () =>
    subjects().find(({ text }) => text === subject.value) ?? { text: subject.value, kind: "unknown" };

  function suitSubject() {
    const { kind } = chosen();
    setOptions(operator, operatorsFor(kind));
    if (!takesValue(operator.value)) value.placeholder = "No value";
    else if (operator.value === "IN") value.placeholder = "One; another";
    else value.placeholder = EXAMPLES[kind] ?? "Value";
  }

  function commit() {
    const text = value.value.trim();
    if (takesValue(operator.value) && !text) return;
    const condition = conditionText(chosen(), operator.value, text);
    value.value = "";
    operator.value = "=";
    add("where", condition);
    suitSubject();
  }

  // A condition that stays in view must count, so leaving the controls adds it. Leaving the window does not.
  const onfocusout = ({ relatedTarget }) => document.hasFocus() && !element.contains(relatedTarget) && commit();
  const element = h(
    ".builder",
    { onfocusout },
    subject,
    operator,
    value,
    button("Add", commit, { "aria-label": "Add the condition" }),
  );

  function update() {
    const titles = Object.fromEntries(subjects().map(({ text, title }) => [text, title]));
    // The field of a condition that is being built must not turn into another.
    if (subject.value && element.contains(document.activeElement))
      titles[subject.value] ??= subject.selectedOptions[0].text;
    element.hidden = !subjects().length;
    setOptions(subject, titles);
    suitSubject();
  }

  return { element, update };
}

/** `columns` gives the columns of the result, as `subjects` does above. */
export function orderBuilder(columns) {
  const element = h("select", { "aria-label": "Column to order by", onchange: () => orderBy(element.value) });

  function update() {
    const keys = { "": "Choose a column" };
    for (const { text, title } of columns())
      Object.assign(keys, { [`${text} desc`]: `${title}, highest first`, [text]: `${title}, lowest first` });
    element.hidden = !columns().length;
    setOptions(element, keys);
    element.value = "";
  }

  return { element, update };
}

/** A list of the constraints, and a box for each blank of the one that is chosen. */
export function constraintBuilder(isStep, isData) {
  const kind = h(
    "select",
    { id: "constraint", onchange: () => proceed([]) },
    options({ "": "Add a constraint", ...CONSTRAINTS }),
  );
  const blankPlace = h("div");

  /** Ask for the next blank, or add the constraint once `names` fill them all. */
  function proceed(names) {
    const blank = CONSTRAINTS[kind.value]?.match(BLANKS)?.[names.length];
    if (!blank) {
      if (kind.value) add("constraint", [kind.value, ...names].join(" "));
      kind.value = "";
      fill(blankPlace);
      kind.focus();
      return;
    }
    const picked = (name) => proceed([...names, name]);
    const control =
      blank === "N"
        ? h("input", {
            id: "blank",
            type: "number",
            min: 0,
            onchange: ({ target }) => target.value && setTimeout(picked, 0, target.value),
          })
        : picker({ id: "blank", placeholder: "Search", accepts: "AB".includes(blank) ? isStep : isData, picked });
    fill(blankPlace, h("label.faint", { for: "blank" }, `It is not added until you give ${blank}`), control);
    document.getElementById("blank").focus();
  }

  return h(".stack", kind, blankPlace);
}
