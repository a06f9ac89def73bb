// A plan's whole result: its rows by the page, sorted and cut to the top few, with a chart and downloads.

import { post } from "./api.js";
import { chart, measures } from "./chart.js";
import { button, counted, download, fill, h, latest, options, table } from "./dom.js";
import { inOurWords } from "./words.js";

const PAGE_ROWS = 25;
const TOPS = { 0: "All rows", 5: "Top 5", 10: "Top 10", 25: "Top 25", 100: "Top 100" };

const NO_MATCH = "No row meets all the conditions. Text comparisons are case-sensitive, except for “contains”.";

const digits = (number) => number.toLocaleString("en");

/** The first rows of a request, for a result that is too large or too slow to show whole. */
export async function previewView(request, signal) {
  const { columns, kinds, rows, notes } = await (await post("first-rows", request, signal)).json();
  const isNumber = kinds.map((kind) => kind === "number");
  return [
    table(columns, rows, isNumber),
    notes.map((text) => h("p.said", inOurWords(text))),
    h("p.faint", `${counted(rows.length, "row")}. A preview stops at 20, so the result may have more.`),
  ];
}

/** The element that shows the result of a request. The server sorts, since only it has every row and every digit. */
export async function resultView(request, signal) {
  const arrangement = { sort: null, descending: false, first: null };
  const fetched = (more, signal) => post("result", { ...request, arrangement: { ...arrangement, ...more } }, signal);
  const [place, filePlace] = [h("div"), h("div")];
  const [show, showFile] = [latest(place), latest(filePlace)];
  let block = await (await fetched({}, signal)).json();
  let measure = measures(block).at(-1);
  let start = 0;
  let isOrderedByUser = request.order_by.length > 0;

  /** Show the page that starts at this row, and give the focus back to the control that asked for it. */
  async function turnTo(row, isRearranged = false) {
    const focused = document.activeElement.dataset.control;
    await show(async (signal) => {
      const isAtHand = row >= block.offset && row < block.offset + block.rows.length;
      // A block that starts a little earlier has the previous pages too.
      if (isRearranged || !isAtHand)
        block = await (await fetched({ offset: Math.max(0, row - 20 * PAGE_ROWS) }, signal)).json();
      start = row;
      return page();
    });
    if (focused) place.querySelector(`[data-control="${focused}"]`)?.focus({ preventScroll: true });
  }

  function sortBy(column) {
    arrangement.descending = arrangement.sort === column ? !arrangement.descending : block.kinds[column] === "number";
    arrangement.sort = column;
    isOrderedByUser = true;
    turnTo(0, true);
  }

  /** With no order of the user's, the top few are those with the most of what the chart shows. */
  function rankByMeasure() {
    if (!isOrderedByUser && measure !== undefined) Object.assign(arrangement, { sort: measure, descending: true });
    turnTo(0, true);
  }

  function keepTop({ target }) {
    arrangement.first = Number(target.value) || null;
    rankByMeasure();
  }

  function chooseMeasure({ target }) {
    measure = Number(target.value);
    if (arrangement.first) rankByMeasure();
    else turnTo(start);
  }

  const save = (format) => () =>
    showFile(async (signal) => {
      download(`result.${format}`, await (await fetched({ format }, signal)).blob());
      return h("p.good", `Saved ${counted(block.kept, "row")} as result.${format}.`);
    });

  function rowsTable(rows) {
    const heading = (name, column) => {
      const mark = arrangement.descending ? " ↓" : " ↑";
      return button([name, arrangement.sort === column && mark], () => sortBy(column), {
        class: "sort",
        title: "Sort by this column",
        "data-control": `sort${column}`,
      });
    };
    return table(
      block.columns.map(heading),
      rows,
      block.kinds.map((kind) => kind === "number"),
    );
  }

  function pager(end) {
    const turner = (text, row, disabled) => button(text, () => turnTo(row), { disabled, "data-control": text });
    const lastStart = Math.floor((block.kept - 1) / PAGE_ROWS) * PAGE_ROWS;
    return h(
      ".actions",
      turner("First", 0, !start),
      turner("Previous", start - PAGE_ROWS, !start),
      h("span.faint", `${digits(start + 1)} to ${digits(end)}`),
      turner("Next", end, end >= block.kept),
      turner("Last", lastStart, end >= block.kept),
    );
  }

  function page() {
    if (!block.count) return [h("p", h("b.count", "0 rows")), request.where.length && h("p", NO_MATCH)];
    const rows = block.rows.slice(start - block.offset, start - block.offset + PAGE_ROWS);
    // A line through some of the dates would pass for one through them all.
    const isWhole = block.rows.length === block.count && String(block.count) !== request.limit;
    const figure = measure !== undefined && chart(block, rows, measure, isWhole);
    const end = arrangement.descending ? "top" : "first";
    const drawable = Object.fromEntries(measures(block).map((column) => [column, `Chart of ${block.columns[column]}`]));
    return [
      h(
        ".actions",
        h("b.count", block.kept < block.count && `The ${end} ${digits(block.kept)} of `, counted(block.count, "row")),
        h(
          "select",
          { "aria-label": "Rows to keep", "data-control": "top", onchange: keepTop },
          options(TOPS, String(arrangement.first)),
        ),
        measures(block).length > 1 &&
          h(
            "select",
            { "aria-label": "Column to draw", "data-control": "measure", onchange: chooseMeasure },
            options(drawable, String(measure)),
          ),
        button("Download CSV", save("csv")),
        button("Download workbook", save("xlsx")),
      ),
      h(".beside", h("div", rowsTable(rows), block.kept > PAGE_ROWS && pager(start + rows.length)), figure),
      block.notes.map((text) => h("p.said.faint", inOurWords(text))),
    ];
  }

  fill(place, page());
  return h(".result", filePlace, place);
}
