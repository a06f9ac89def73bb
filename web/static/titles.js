// How an entry is named on the page, and links to the catalogue.

import { link } from "./address.js";
import { h } from "./dom.js";

const KINDS = { pe: "PE", metric: "metric", flow: "flow" };

/** What sort of entry it is. Most are types of data, which need no mark. */
export function kindMark(entry) {
  const kind = entry.deprecated ? "obsolete" : (entry.facet ?? KINDS[entry.kind]);
  return kind && h("i.chip", kind);
}

/** Entries may share a label. Those of one kind never share a short name, so it stands beside the label. */
export function nameMark({ label, name }) {
  return label && h("small.faint", name);
}

/** A link to an entry of the catalogue. A short name may come to mean another entry, and an IRI never does. */
export function entryLink(iri, text) {
  return h("a", link({ view: "catalogue", name: iri, draft: null }), text);
}

export function linkedTitle(entry) {
  return [entryLink(entry.iri, entry.label || entry.name), nameMark(entry)];
}

/** The title of each entry by its short name, as plain text. It has that name too where the label is not enough. */
export function distinctTitles(entries) {
  const namesakes = Map.groupBy(entries, (entry) => entry.label || entry.name);
  const titles = new Map();
  for (const { name, label } of entries) {
    const isShared = label && namesakes.get(label).length > 1;
    titles.set(name, isShared ? `${label} (${name})` : label || name);
  }
  return titles;
}
