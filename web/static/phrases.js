// Finding a goal from the words that people use, such as "total revenue", "customer nation" or "order month".

import { get } from "./api.js";
import { goalOf, isIdentifier, isNumeric, isTime, PERIODS, TOTALS } from "./goals.js";
import { whose } from "./words.js";

// The words that ask for each total. A longer phrase comes before one that it starts with.
const TOTAL_PHRASES = {
  distinct: /^(?:(?:number|count) (?:of )?|how many )?(?:different|distinct|unique) (.+)/i,
  count: /^(?:(?:total )?number|count|how many) (?:of )?(.+)/i,
  sum: /^(?:total|sum) (?:of )?(.+)/i,
  avg: /^(?:average|avg|mean) (?:of )?(.+)/i,
  min: /^(?:least|lowest|earliest|min|minimum) (?:of )?(.+)/i,
  max: /^(?:greatest|highest|latest|max|maximum) (?:of )?(.+)/i,
};
const MOST_READINGS = 5;

/** The time by which metrics are grouped. It is part of the language, so the catalogue has no entry for it. */
export const METRIC_TIME = { kind: "type", name: "metric_time", label: "time of the metrics", data_type: "date" };

const titleOf = (entry) => entry.label || entry.name;
const singular = (text) => text.replace(/ies$/i, "y").replace(/(?<=\w[^s])s$/i, "");
const folded = (text) => text.toLowerCase().replace(/[\s_-]/g, "");

/** The entries that have every word, with any exact name first and then the user's own. */
export async function matches(text, kind) {
  const found = await get("search", { text, top: 200, ...(kind && { kind }) });
  const rank = (entry) => {
    if (entry.deprecated) return 3;
    if ([entry.name, entry.label].map(folded).includes(folded(text))) return 0;
    return entry.source ? 1 : 2;
  };
  return found.sort((left, right) => rank(left) - rank(right));
}

/** The matches, and after those that are named so, what the text finds if it is read as a phrase. */
export async function goalMatches(text, hasSeries) {
  const readings = [totalReadings(text), periodReadings(text, hasSeries), roleReadings(text)];
  const [found, totals, periods, roles] = await Promise.all([matchesInAnyNumber(text), ...readings]);
  const isNamedSo = (entry) =>
    text.split(/\s+/).every((word) => folded(entry.name + entry.label).includes(folded(word)));
  const isOwnType = (entry) => entry.kind === "type" && entry.source;
  const named = found.filter(isNamedSo);
  // If there is a customer_country, that is what "customer country" means.
  const phrased = [...totals, ...periods, ...(named.some(isOwnType) ? [] : roles)];
  return phrased.length ? [...named, ...phrased, ...found.filter((entry) => !isNamedSo(entry))] : found;
}

/** The matches of the text, and then those of its singular, since "orders" should find order_date. */
async function matchesInAnyNumber(text) {
  const texts = new Set([text, singular(text)]);
  const found = await Promise.all([...texts].map((words) => matches(words)));
  return [...new Map(found.flat().map((entry) => [entry.iri, entry])).values()];
}

const isStored = (entry) => entry.kind === "type" && !entry.facet && entry.data_type;

/** "total revenue", "number of orders". Things are counted by their key, and a metric is a total already. */
async function totalReadings(text) {
  const total = Object.keys(TOTAL_PHRASES).find((name) => TOTAL_PHRASES[name].test(text));
  if (!total) return [];
  const found = await matchesInAnyNumber(text.match(TOTAL_PHRASES[total])[1]);
  let types = found.filter(isStored);
  if (total === "sum" || total === "avg") types = types.filter((entry) => isNumeric(entry) && !isIdentifier(entry));
  if (total === "count") types.sort((left, right) => isIdentifier(right) - isIdentifier(left));
  const reading = (entry) => ({
    ...entry,
    name: goalOf({ type: entry.name, total }),
    label: `${TOTALS[total]} ${titleOf(entry)}`,
  });
  const metrics = total === "sum" || total === "count" ? found.filter((entry) => entry.kind === "metric") : [];
  return [...metrics, ...types.slice(0, MOST_READINGS).map(reading)];
}

/** "month", "order month", "order date by year". */
async function periodReadings(text, hasSeries) {
  const words = text
    .toLowerCase()
    .split(/\s+/)
    .filter((word) => !["by", "per", "of"].includes(word));
  const period = words.map(singular).find((word) => Object.hasOwn(PERIODS, word));
  const rest = words.filter((word) => singular(word) !== period).join(" ");
  const meansMetricTime = /^(metric_? ?)?(time|date|)$/.test(rest) && (await hasSeries);
  if (!period) return meansMetricTime && rest ? [METRIC_TIME] : [];

  const candidates = rest ? await matchesInAnyNumber(rest) : (await get("list/types")).filter((entry) => entry.source);
  const times = [...(meansMetricTime ? [METRIC_TIME] : []), ...candidates.filter(isTime)];
  return times.map((entry) => ({
    ...entry,
    name: goalOf({ type: entry.name, period }),
    label: `${titleOf(entry)} ${PERIODS[period]}`,
  }));
}

/** "customer nation", "supplier's name". The first word is a table. */
async function roleReadings(text) {
  const [, owner, rest] = text.match(/^(\S+?)(?:'s?)?\s+(.+)/) ?? [];
  const table = rest && (await tableCalled(owner));
  if (!table) return [];
  const types = (await matches(rest, "type")).filter(isStored);
  // What people read comes before a key. What the table has itself leaves no need to look further.
  const fields = table.summary.split(/[\s,]+/);
  const own = types.filter((entry) => fields.includes(entry.name) && !isIdentifier(entry));
  const meant = own.length ? own : types.sort((left, right) => isIdentifier(left) - isIdentifier(right));
  const reading = (entry) => ({
    ...entry,
    name: goalOf({ type: entry.name, role: table.name }),
    label: `${whose(table.name)} ${titleOf(entry)}`,
  });
  return meant.slice(0, MOST_READINGS).map(reading);
}

async function tableCalled(word) {
  const isCalledSo = (entry) => singular(folded(entry.name)) === singular(folded(word));
  const pes = await matches(singular(word).replace(/y$/, ""), "pe");
  return pes.find((entry) => entry.summary.startsWith("source") && isCalledSo(entry));
}
