// The text of a goal, and the parts that the page's lists show for it.

export const TOTALS = {
  sum: "total",
  avg: "average",
  min: "least",
  max: "greatest",
  count: "count of",
  distinct: "count of different",
};
export const PERIODS = { day: "by day", week: "by week", month: "by month", quarter: "by quarter", year: "by year" };

const TOTAL_CALL = /^(sum|avg|min|max|count)\((.*)\)$/;
const DISTINCT_COUNT = /^count\((distinct) (.*)\)$/;
const IN_PERIODS = new RegExp(`^(.+)__(${Object.keys(PERIODS).join("|")})$`);

export const isNumeric = (entry) => /^(integer|double|decimal)/.test(entry?.data_type);
export const isTime = (entry) => /^(date|timestamp)/.test(entry?.data_type);
export const isIdentifier = (entry) => Boolean(entry?.parents?.includes("identifier"));

/** The parts of a goal such as `sum(amount@buyer)` or `order_date__month`. One that is more than that has none. */
export function parts(goal) {
  const [, total = "", inner = goal] = goal.match(DISTINCT_COUNT) ?? goal.match(TOTAL_CALL) ?? [];
  if (/[()*,]| as |^distinct /i.test(inner)) return null;
  const [name, role = ""] = inner.split(/@(.*)/s);
  const [, path, period] = name.match(IN_PERIODS) ?? [];
  if (!period) return { type: name, role, total, period: "" };
  const [type, ...roles] = path.split("__").reverse();
  return { type, role: role || roles.join("@"), total, period };
}

/** The goal that has these parts. A period takes its roles in front, in the order in which they are taken. */
export function goalOf({ type, role, total, period }) {
  const roles = role ? role.split("@") : [];
  const inner = period ? [...roles.reverse(), type, period].join("__") : [type, ...roles].join("@");
  if (total === "distinct") return `count(distinct ${inner})`;
  return total ? `${total}(${inner})` : inner;
}

/** A name as an expression must have it. */
export function quotedName(name) {
  return /^[\p{L}_][\p{L}\d_]*$/u.test(name) ? name : `"${name.replaceAll('"', '""')}"`;
}

/** How a condition or a sort key names the column of this goal. */
export function columnText(goal) {
  const own = parts(goal);
  if (!own) return goal.match(/ as (\w+|"[^"]+")$/i)?.[1] ?? goal;
  if (own.period) return goal;
  return goalOf({ ...own, type: quotedName(own.type.replace(/^"(.*)"$/, "$1")) });
}
