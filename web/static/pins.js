// What each name in the question stood for when it was asked.
//
// A question holds short names, and a later registration can give one to another entry: a metric takes it from a type,
// and the user's type from a standard one. So the address also has a *pin* for each, as in `pin=amount=urn:shop#amount`.

import { all, note } from "./address.js";
import { button, h } from "./dom.js";
import { entryLink } from "./titles.js";

const NAMING_PARAMETERS = ["goal", "where", "order_by", "have", "via", "avoid", "source", "sink", "constraint"];

/** Every word of the question that could be a name. A hyphen may be part of one, or a minus. */
function wordsAsked() {
  const text = NAMING_PARAMETERS.flatMap(all)
    .join(" ")
    .replace(/'[^']*'/g, " ")
    .toLowerCase();
  return new Set([...text.split(/[\s&@,()"]+/), ...text.split(/__|[^\p{L}\d_]+/u)]);
}

/** The name and the IRI of each pin whose name is still in the question. */
function pins() {
  const words = wordsAsked();
  return all("pin")
    .map((pin) => pin.split(/=(.*)/s, 2))
    .filter(([name]) => words.has(name));
}

/** Pin the names that have no pin yet, and drop the pins of those that are gone. `namesakes` has the entries of each name. */
export function notePins(namesakes) {
  const kept = pins();
  const pinned = new Set(kept.map(([name]) => name));
  for (const word of wordsAsked()) {
    if (pinned.has(word)) continue;
    for (const entry of namesakes.get(word) ?? []) kept.push([word, entry.iri]);
  }
  note({ pin: kept.map((pin) => pin.join("=")) });
}

/** A panel that asks about each name that another entry has taken since it was pinned, or null if there is none. */
export function takenNamesPanel(namesakes, onAccepted) {
  const sentences = [];
  const taken = [];
  for (const [name, ownPins] of Map.groupBy(pins(), ([name]) => name)) {
    const iris = ownPins.map(([, iri]) => iri);
    const newcomer = namesakes.get(name)?.find((entry) => !iris.includes(entry.iri));
    if (!newcomer) continue;
    taken.push(name);
    sentences.push(
      h(
        "p",
        `When this was asked, “${name}” was `,
        entryLink(iris[0], iris[0]),
        ". It is now the name of ",
        entryLink(newcomer.iri, newcomer.iri),
        ".",
      ),
    );
  }
  if (!taken.length) return null;

  function accept() {
    const others = pins().filter(([name]) => !taken.includes(name));
    note({ pin: others.map((pin) => pin.join("=")), pick: null });
    onAccepted();
  }

  return h(
    ".panel.dead-end",
    h("h2", "A name has changed its meaning"),
    sentences,
    h("p", "Change the question, or ask it as it now reads."),
    button("Ask it as it now reads", accept),
  );
}
