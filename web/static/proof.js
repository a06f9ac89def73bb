// Why a type is another, or a PE can feed another; or why not.

import { get } from "./api.js";
import { button, h, latest } from "./dom.js";
import { linkedTitle } from "./titles.js";

function step({ statement, reason, line, premises }) {
  const cause = line ? `${reason}, line ${line}` : reason;
  return h("li", statement, " ", cause && h("span.faint", cause), premises.length && h("ul", premises.map(step)));
}

/** A place for a proof, and a function that shows there how one entry stands to another. */
export function proofPlace() {
  const element = h("div", { "aria-live": "polite" });
  const show = latest(element);

  async function prove(a, b) {
    await show(async (signal) => {
      const { holds, proof, lemmas, labelled } = await get("why", { a, b }, signal);
      const close = button("×", () => show(() => []), { class: "remove", "aria-label": "Close the proof" });
      const legend =
        labelled.length &&
        h(
          ".chips",
          labelled.map((entry) => h("span.chip", linkedTitle(entry))),
        );
      return h(holds ? ".proof" : ".proof.refuted", h("div", h("ul", [proof, ...lemmas].map(step)), legend), close);
    });
    element.scrollIntoView({ block: "nearest" });
  }

  return { element, prove };
}
