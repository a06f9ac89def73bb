// A chart that fits a result: a line for numbers over time, and bars for numbers by group.

import { h, shape } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, MARGIN] = [560, 280, 52, 24];
const BAR_ROW = 26;

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 }).format;
const inFull = new Intl.NumberFormat("en", { maximumSignificantDigits: 5 }).format;
const short = (number) => (Math.abs(number) < 100000 ? inFull(number) : compact(number));
const numberOf = (text) => (text === null || !Number.isFinite(Number(text)) ? null : Number(text));
// A timestamp is in UTC. Without the Z, it would be read in the browser's zone, whose clocks may skip an hour.
const timeOf = (text) => Date.parse(text.includes(" ") ? `${text.replace(" ", "T")}Z` : text);

/** The places of the columns that say what a row is. With no groups, those are all but the numbers, or else the first. */
function labelPlaces({ kinds, groups }) {
  if (groups.length) return groups;
  const words = [...kinds.keys()].filter((place) => kinds[place] !== "number");
  return words.length ? words : [0];
}

/** The places of the columns that can be drawn. A group is never one, though it may be a number such as a year. */
export function measures(result) {
  const labels = labelPlaces(result);
  return [...result.kinds.keys()].filter((place) => result.kinds[place] === "number" && !labels.includes(place));
}

/** Rows that share a label are no groups, and a chart of them would mislead. */
function canBeDrawn(points) {
  const labels = new Set(points.map(({ label }) => label));
  return points.length > 1 && labels.size === points.length && points.some(({ value }) => value !== null);
}

function figure(title, drawing) {
  drawing.setAttribute("role", "img");
  drawing.setAttribute("aria-label", `A chart of ${title}`);
  return h("figure.chart", h("figcaption", title), drawing);
}

/** A chart of one column: a line through a result that is in time and `isWhole`, or else bars for the rows in view. */
export function chart(result, rowsInView, measure, isWhole) {
  const labels = labelPlaces(result);
  const title = `${result.columns[measure]} by ${labels.map((place) => result.columns[place]).join(", ")}`;
  const point = (row) => ({
    label: labels.map((place) => row[place] ?? "null").join(", "),
    text: row[measure],
    value: numberOf(row[measure]),
  });

  if (isWhole && labels.length === 1 && result.kinds[labels[0]] === "time") {
    const dated = result.rows.map(point).filter(({ label }) => !Number.isNaN(timeOf(label)));
    const omission = dated.length < result.rows.length ? ", for the rows that have a date" : "";
    return canBeDrawn(dated) && figure(title + omission, line(dated));
  }
  const points = rowsInView.map(point);
  const scope = points.length < result.kept ? ", for the rows on this page" : "";
  return canBeDrawn(points) && figure(title + scope, bars(points));
}

/** The least and the greatest value, with 0 between them, and the share of that range at which a value lies. */
function scale(points) {
  const values = points.map(({ value }) => value ?? 0);
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  return { least, most, share: (value) => (value - least) / (most - least || 1) };
}

const tip = ({ label, text }) => shape("title", {}, `${label}: ${text ?? "null"}`);

/** Places are in percent, so that the text keeps its size at any width. */
function bars(points) {
  const { share } = scale(points);
  const mostLetters = innerWidth < 600 ? 15 : 23;
  const x = (value) => 36 + 50 * share(value);
  const bar = (point, place) => {
    const y = place * BAR_ROW;
    const [start, end] = [x(Math.min(0, point.value)), x(Math.max(0, point.value))];
    const label = point.label.length > mostLetters ? `${point.label.slice(0, mostLetters - 1)}…` : point.label;
    return shape(
      "g",
      {},
      tip(point),
      shape("text", { x: "34%", y: y + 17, "text-anchor": "end" }, label),
      shape("rect", { x: `${start}%`, y: y + 4, width: `${end - start}%`, height: BAR_ROW - 8, rx: 2 }),
      shape(
        "text",
        { x: `${end + 1}%`, y: y + 17, class: "value" },
        point.value === null ? (point.text ?? "null") : short(point.value),
      ),
    );
  };
  return shape("svg", { width: "100%", height: points.length * BAR_ROW }, ...points.map(bar));
}

function line(points) {
  const ordered = points.toSorted((left, right) => timeOf(left.label) - timeOf(right.label));
  const [first, last] = [ordered[0].label, ordered.at(-1).label];
  const { least, most, share } = scale(points);
  const x = (label) =>
    LEFT + ((WIDTH - LEFT - 8) * (timeOf(label) - timeOf(first))) / (timeOf(last) - timeOf(first) || 1);
  const y = (value) => HEIGHT - MARGIN - (HEIGHT - 2 * MARGIN) * share(value);
  const level = (value) =>
    shape(
      "g",
      {},
      shape("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
      shape("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end", class: "value" }, short(value)),
    );

  let path = "";
  const dots = [];
  for (const [place, point] of ordered.entries()) {
    if (point.value === null) continue;
    // A null breaks the line.
    const followsOne = place > 0 && ordered[place - 1].value !== null;
    path += `${followsOne ? "L" : "M"}${x(point.label)} ${y(point.value)}`;
    dots.push(
      shape("circle", { cx: x(point.label), cy: y(point.value), r: points.length > 200 ? 1 : 2.5 }, tip(point)),
    );
  }
  return shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}` },
    ...[least, (least + most) / 2, most].map(level),
    shape("path", { d: path }),
    ...dots,
    shape("text", { x: LEFT, y: HEIGHT - 4, class: "value" }, first),
    shape("text", { x: WIDTH, y: HEIGHT - 4, "text-anchor": "end", class: "value" }, last),
  );
}
