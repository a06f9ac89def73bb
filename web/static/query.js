// A box for SPARQL, with recipes to start from.

import { go, note, one } from "./address.js";
import { post } from "./api.js";
import { button, counted, download, h, latest, problem, table } from "./dom.js";
import { editor } from "./editor.js";
import { entryLink } from "./titles.js";

// What each kind of result can be downloaded as: the format, its title and its extension.
const SHEETS = [
  ["csv", "CSV", "csv"],
  ["xlsx", "workbook", "xlsx"],
];
const FILES = { rows: [...SHEETS, ["json", "JSON", "json"]], triples: [["turtle", "Turtle", "ttl"], ...SHEETS] };

function cell(value) {
  if (!value?.iri) return value?.text ?? null;
  if (!value.entry) return h("span", { title: value.iri }, value.text);
  return [entryLink(value.entry, value.text), value.label && h("small.faint", value.label)];
}

function result(query, { kind, holds, columns, rows, count }) {
  if (kind === "boolean") return h("p.panel", String(holds));
  const filePlace = h("div");
  const showFile = latest(filePlace);
  const total = counted(count, kind === "rows" ? "row" : "triple");
  const save = ([format, title, extension]) =>
    button(`Download ${title}`, () =>
      showFile(async (signal) => {
        download(`result.${extension}`, await (await post("query", { query, format }, signal)).blob());
        return h("p.good", `Saved ${total} as result.${extension}.`);
      }),
    );
  return h(
    ".panel.answer",
    h(
      ".actions",
      h("b.count", rows.length < count && `The first ${rows.length.toLocaleString("en")} of `, total),
      FILES[kind].map(save),
    ),
    filePlace,
    table(
      columns,
      rows.map((row) => row.map(cell)),
    ),
  );
}

export function query() {
  const [recipesPlace, resultPlace] = [h("div"), h("div", { "aria-live": "polite" })];
  const show = latest(resultPlace);
  const run = () => go({ query: box.text(), draft: null });
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run();
  const box = editor({
    id: "query",
    "aria-label": "Query",
    placeholder: "SELECT * { ?pe a mlv:pe }",
    onkeydown,
    oninput: () => note({ draft: box.text() }),
  });
  latest(recipesPlace)(async () => {
    const recipes = await (await fetch("static/recipes.json")).json();
    return h(
      "ul.entries",
      Object.entries(recipes).map(([title, text]) =>
        h(
          "li",
          button(title, () => go({ query: text, draft: null }), { class: "plain" }),
        ),
      ),
    );
  });
  const stop = () => show(() => h("p.faint", "The query was stopped."));
  const running = h("span.actions.running", h("span", { role: "status" }, "Running…"), button("Stop", stop));
  const hint = h("span.faint", "Ctrl-Enter also runs the query. You do not have to declare the prefixes that your files use.");
  const panel = h(".panel", box.element, h(".actions", button("Run", run, { class: "primary" }), running, hint));

  async function answered(signal) {
    const text = one("query");
    if (!text) return [];
    try {
      const answer = await (await post("query", { query: text }, signal)).json();
      return [answer.notes.map((sentence) => h("p.beware", sentence)), result(text, answer)];
    } catch (error) {
      if (!error.line) throw error;
      // The place is in the text that was run, which may have been edited since.
      if (box.text() === text) box.mark(error.line, error.column ?? 1);
      return problem(new Error(`Line ${error.line}, column ${error.column ?? 1}: ${error.message}`));
    }
  }

  function update() {
    box.write(one("draft") ?? one("query") ?? "");
    show(answered);
  }

  return {
    element: h(".split.slim", h("section.panel", h("h2", "Recipes"), recipesPlace), h(".results", panel, resultPlace)),
    update,
  };
}
