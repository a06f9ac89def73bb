// All that is known of one entry of the catalogue.

import { all, link } from "./address.js";
import { get } from "./api.js";
import { withoutSettings } from "./asked.js";
import { button, h, someOf } from "./dom.js";
import { picker } from "./picker.js";
import { proofPlace } from "./proof.js";
import { kindMark, linkedTitle } from "./titles.js";

// The headings whose lines are names, and not sentences.
const NAMING = [
  "replaced by",
  "consider",
  "is a",
  "subtypes",
  "equivalent to",
  "given by",
  "taken by",
  "does",
  "can be fed by",
  "can feed",
];
// The headings whose lines have a proof, and whether the entry comes first in what is proved.
const COMES_FIRST = { "is a": true, "equivalent to": true, subtypes: false, "can feed": true, "can be fed by": false };
const QUESTIONS = { type: "is it a …?", pe: "can it feed …?" };

function spanned(line) {
  return line.map(({ text, iri, label }) => {
    if (iri) return linkedTitle({ iri, label, name: text });
    return text === "&" ? " & " : text;
  });
}

function row(entry, heading, lines) {
  if (!NAMING.includes(heading))
    return [
      h("dt", heading),
      h(
        "dd",
        lines.map((line) => h("div", spanned(line))),
      ),
    ];
  const proof = proofPlace();

  function chip(line) {
    // A line of several spans, such as `URL<image>`, is a type that has no IRI.
    const text = line.map((span) => span.text).join("");
    const other = (line.length === 1 && line[0].iri) || text;
    const pair = COMES_FIRST[heading] ? [entry.iri, other] : [other, entry.iri];
    const why =
      heading in COMES_FIRST &&
      button("why?", () => proof.prove(...pair), { class: "why", "aria-label": `Why: ${heading} ${text}` });
    return h("span.chip", spanned(line), why);
  }

  return [h("dt", heading), h("dd", h(".chips", someOf(lines, chip)), proof.element)];
}

/** A box in which to pick any other entry of the kind, for a proof that may also say why not. */
function questionRow(entry) {
  const proof = proofPlace();
  const id = `other-${entry.kind}`;
  const picked = (name, other) => proof.prove(entry.iri, other?.iri ?? name);
  const box = picker({ id, placeholder: "Search for an entry, to see why or why not", kind: entry.kind, picked });
  return [h("dt", h("label", { for: id }, QUESTIONS[entry.kind])), h("dd", box, proof.element)];
}

async function feedingLines(entry, signal) {
  const { fed_by, feeds } = await get("feeding", { name: entry.iri }, signal);
  const line = ({ name, iri, label }) => [{ text: name, iri, label }];
  return { "can be fed by": fed_by.map(line), "can feed": feeds.map(line) };
}

async function nextStep(entry, signal) {
  if (entry.deprecated) return null;
  if (entry.kind === "flow") return h("a.button", link({ view: "flows", name: entry.iri }), "See it drawn");
  if (entry.kind === "pe") {
    const mayBeTable = entry.source && entry.summary.startsWith("source");
    const isTable = mayBeTable && (await get("tables", {}, signal)).some((table) => table.iri === entry.iri);
    return isTable && h("a.button", link({ view: "tables", name: entry.iri }), "See how it joins");
  }
  const goal = [...new Set([...all("goal"), entry.name])];
  return h("a.button", link({ ...withoutSettings(), view: null, name: null, goal }), "Add it to the goal");
}

export async function described({ entry, spans }, signal) {
  const lines = { ...spans, ...(entry.kind === "pe" && (await feedingLines(entry, signal))) };
  const rows = Object.keys(lines)
    .filter((heading) => lines[heading].length)
    .map((heading) => row(entry, heading, lines[heading]));
  const origin = `${entry.kind === "pe" ? "PE" : entry.kind} from ${entry.source ?? "the standard catalogue"}`;
  return h(
    "article.panel",
    h(
      "h2",
      { tabindex: -1 },
      entry.label || entry.name,
      (entry.deprecated || entry.facet) && kindMark(entry),
      h("span.faint", origin),
    ),
    h("p", entry.description),
    h("p", h("code.faint", entry.iri)),
    h("dl", rows, entry.kind in QUESTIONS && questionRow(entry)),
    await nextStep(entry, signal),
  );
}
