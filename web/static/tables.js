// The user's tables, and how they join.

import { link, one } from "./address.js";
import { get } from "./api.js";
import { counted, fill, h, latest, shape, someOf } from "./dom.js";
import { framed } from "./picture.js";
import { distinctTitles, entryLink } from "./titles.js";

// With more tables than a picture holds, it shows one and its neighbours.
const MOST_DRAWN = 25;
const LEGEND =
  "An arrow points to the table in which each row has at most one match, and is labelled with the join's fields. Click a table to see its neighbours.";

const tableLink = (iri, title) =>
  h("a", { ...link({ name: iri }), "aria-current": iri === one("name") && "true" }, title);

/** The drawing, with each table as a link. The server has escaped its text, and the page's policy lets it run nothing. */
function linkedDrawing(svg) {
  const drawing = document.importNode(new DOMParser().parseFromString(svg, "image/svg+xml").documentElement, true);
  for (const node of drawing.querySelectorAll(".node")) {
    const { href, onclick } = link({ name: node.querySelector("title").textContent });
    const anchor = shape("a", { href, "aria-label": node.querySelector("text").textContent }, [...node.children]);
    anchor.addEventListener("click", onclick);
    node.append(anchor);
  }
  // The other titles are Graphviz's own names, which would show as tips.
  for (const title of drawing.querySelectorAll(".graph > title, .edge > title")) title.remove();
  drawing.classList.add("joins");
  return drawing;
}

function joinList(heading, joins, titles) {
  const end = (iri) => tableLink(iri, titles.get(iri));
  const item = ({ near, far, on, is_assumed }) =>
    h(
      "li",
      end(near),
      " → ",
      end(far),
      " ",
      h("code.faint", on.map((pair) => pair.join(" = ")).join(" and ")),
      is_assumed && h("i.chip", "no key"),
    );
  return (
    joins.length &&
    h("section", h("h3", heading, h("span.faint", counted(joins.length, "join"))), h("ul.entries", someOf(joins, item)))
  );
}

async function shown(tables, titles, signal) {
  if (!tables.length)
    return h(
      ".welcome",
      h("h1", "Your tables"),
      h("p", "No table is registered yet. Run kb draft to describe your files or your database, and kb register to add the description."),
    );
  const table = one("name") ?? (tables.length > MOST_DRAWN ? tables[0].iri : null);
  const { joins, svg } = await get("joins", table ? { table } : {}, signal);
  const lists = table
    ? [
        joinList(
          "It looks up",
          joins.filter(({ near }) => near === table),
          titles,
        ),
        joinList(
          "It is looked up by",
          joins.filter(({ near }) => near !== table),
          titles,
        ),
      ]
    : joinList("All joins", joins, titles);
  return h(
    "article.panel",
    h("h2", { tabindex: -1 }, table ? `${titles.get(table) ?? table} and its neighbours` : "How your tables join"),
    h(
      "p.faint",
      joins.length
        ? LEGEND
        : "There is no join. One table joins another if it has a field with the same type as the other's key.",
      joins.some((join) => join.is_assumed) && " A dashed arrow is a join for which no key is declared.",
    ),
    framed(linkedDrawing(svg), svg, "joins", table && entryLink(table, "See its fields")),
    h(".join-lists", lists),
  );
}

export function tables() {
  const [listPlace, picturePlace] = [h(".listing"), h(".results")];
  const show = latest(picturePlace);
  const search = h("input", {
    type: "search",
    "aria-label": "Find a table",
    placeholder: "Find a table",
    oninput: list,
  });
  const reading = get("tables");
  let titles = new Map();

  function list() {
    const text = search.value.trim().toLowerCase();
    const found = [...titles].filter(([, title]) => title.toLowerCase().includes(text));
    const hasOverview = titles.size > 0 && titles.size <= MOST_DRAWN;
    fill(
      listPlace,
      h("p.faint", counted(found.length, "table")),
      h(
        "ul.entries",
        hasOverview && h("li", tableLink(null, "All together")),
        someOf(found, ([iri, title]) => h("li", tableLink(iri, title))),
      ),
    );
  }

  async function update() {
    await show(async (signal) => {
      const entries = await reading;
      const byName = distinctTitles(entries);
      titles = new Map(entries.map((entry) => [entry.iri, byName.get(entry.name)]));
      list();
      return shown(entries, titles, signal);
    });
    if (one("name")) picturePlace.querySelector("h2")?.focus();
  }

  return {
    element: h(".split.slim", h("section.panel", { "aria-label": "Tables" }, search, listPlace), picturePlace),
    update,
  };
}
