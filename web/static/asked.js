// The question that is in the address, and changing it.

import { all, go, one } from "./address.js";
import { columnText } from "./goals.js";
import { BLANKS, CONSTRAINTS, SWITCHES } from "./words.js";

/** The question, as the API takes it. */
export function asked() {
  const lists = ["goal", "where", "order_by", "have", "via", "avoid"].map((name) => [name, all(name)]);
  const switches = Object.keys(SWITCHES).map((name) => [name, one(name) !== null]);
  return {
    ...Object.fromEntries([...lists, ...switches]),
    source: one("source"),
    sink: one("sink"),
    limit: one("limit") || null,
    constraints: constraints(),
  };
}

/** In the address, a constraint is its kind and what fills its blanks, as in `before crop frame`. */
function constraints() {
  const found = new Map();
  for (const text of all("constraint")) {
    const [kind, ...names] = text.split(" ");
    const blanks = String(CONSTRAINTS[kind]).match(BLANKS) ?? [];
    if (!blanks.length) found.set(kind, true);
    else if (blanks[0] === "N") found.set(kind, Number(names[0]));
    else found.set(kind, [...(found.get(kind) ?? []), names.join(",")]);
  }
  return Object.fromEntries(found);
}

/** The changes that drop what was set for the steps of a plan. `join` is another join in the next plan. */
export function withoutSettings() {
  return { bind: null, set: all("set").filter((pair) => !pair.split("=")[0].includes(".")) };
}

/** Change the question. With another goal it is another question, and no setting is carried into it. */
export function ask(changes) {
  go("goal" in changes ? { ...withoutSettings(), ...changes } : changes);
}

export function add(name, value) {
  ask({ [name]: [...new Set([...all(name), value])] });
}

const sortedColumn = (key) => key.replace(/ (asc|desc)$/i, "");

/** Add a sort key. One that is there for the same column gives way, since the second would do nothing. */
export function orderBy(key) {
  const rival = all("order_by").find((other) => sortedColumn(other) === sortedColumn(key));
  if (rival) replace("order_by", rival, key);
  else add("order_by", key);
}

/** The sort keys once `next` has taken the place of a goal. That goal's key follows it, or goes if there is no next. */
function followingOrder(goal, next) {
  const column = columnText(goal);
  const keys = [];
  for (const key of all("order_by")) {
    if (sortedColumn(key) !== column) keys.push(key);
    else if (next) keys.push(columnText(next) + key.slice(column.length));
  }
  return keys;
}

/** Put `next` in the place of one value of a list, or with none, remove that value. */
export function replace(name, value, next) {
  const values = all(name).map((other) => (other === value ? next : other));
  const changes = { [name]: [...new Set(values.filter(Boolean))] };
  if (name === "goal") changes.order_by = followingOrder(value, next);
  ask(changes);
}
