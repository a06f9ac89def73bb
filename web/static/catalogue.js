// The PEs and the tree of types, and a search of all entries.

import { one } from "./address.js";
import { get } from "./api.js";
import { button, counted, h, latest, someOf } from "./dom.js";
import { described } from "./entry.js";
import { kindMark, linkedTitle } from "./titles.js";

const MOST_FOUND = 100000;

function listed(entries) {
  const item = (entry) =>
    h("li", linkedTitle(entry), kindMark(entry), h("span.faint", entry.description || entry.summary));
  return h("ul.entries", someOf(entries, item), !entries.length && h("li.faint", "Nothing matches."));
}

/** A branch is drawn when it is opened, since an ontology has thousands. */
function tree(types) {
  const children = new Map();
  const names = new Set(types.map((entry) => entry.name));
  for (const entry of types) {
    const parents = entry.parents.filter((parent) => names.has(parent));
    for (const parent of parents.length ? parents : [null])
      children.set(parent, [...(children.get(parent) ?? []), entry]);
  }
  const branch = (parent) => h("ul.tree", children.get(parent)?.map(node));
  const node = (entry) => {
    if (!children.has(entry.name)) return h("li.leaf", linkedTitle(entry));
    const ontoggle = ({ target }) => target.children.length === 1 && target.append(branch(entry.name));
    return h(
      "li",
      h(
        "details",
        { ontoggle },
        h("summary", linkedTitle(entry), h("span.chip", String(children.get(entry.name).length))),
      ),
    );
  };
  return branch(null);
}

export function catalogue() {
  const [listPlace, entryPlace] = [h(".listing"), h(".results")];
  const [showList, showEntry] = [latest(listPlace), latest(entryPlace)];
  const search = h("input", {
    type: "search",
    "aria-label": "Search the catalogue",
    placeholder: "Search names and descriptions",
    oninput: () => list(),
  });
  const tabs = Object.entries({ pes: "PEs", types: "Types" }).map(([value, text]) =>
    button(text, () => openTab(value), { value }),
  );
  let kind = "pes";

  function openTab(chosen) {
    kind = chosen;
    search.value = "";
    list();
  }

  function list() {
    for (const tab of tabs) tab.setAttribute("aria-pressed", String(tab.value === kind && !search.value.trim()));
    const text = search.value.trim();
    showList(async (signal) => {
      if (text) {
        const found = await get("search", { text, top: MOST_FOUND }, signal);
        found.sort((left, right) => left.deprecated - right.deprecated);
        return [h("p.faint", `${found.length.toLocaleString("en")} found`), listed(found)];
      }
      const entries = await get(`list/${kind}`, {}, signal);
      const live = entries.filter((entry) => !entry.deprecated);
      const hidden =
        live.length < entries.length &&
        `, and ${(entries.length - live.length).toLocaleString("en")} obsolete, which only a search shows`;
      return [
        h("p.faint", counted(live.length, kind === "pes" ? "PE" : "type"), hidden),
        kind === "types" ? tree(live) : listed(live),
      ];
    });
  }

  function update() {
    showEntry(async (signal) => {
      if (!one("name"))
        return h(
          ".welcome",
          h("h1", "The catalogue"),
          h("p", "Choose a processing element (PE) to see its inputs, its outputs and what it can feed. Choose a type to see where it comes from."),
        );
      return Promise.all(
        (await get("show", { name: one("name") }, signal)).map((description) => described(description, signal)),
      );
    }).then(() => entryPlace.querySelector("h2")?.focus());
  }

  list();
  return {
    element: h(
      ".split",
      h("section.panel", { "aria-label": "Entries" }, h(".joined", tabs), search, listPlace),
      entryPlace,
    ),
    update,
  };
}
