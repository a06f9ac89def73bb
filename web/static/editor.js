// A box for code, in which a place can be marked. A copy of the text lies behind it, and carries the mark.

import { fill, h } from "./dom.js";

/** The offset of a line and a column. Columns count characters, of which JavaScript counts some twice. */
function offsetOf(text, line, column) {
  const lines = text.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, earlier) => sum + earlier.length + 1, 0);
  return start + [...(lines[line - 1] ?? "")].slice(0, column - 1).join("").length;
}

export function editor(properties) {
  const box = h("textarea", { spellcheck: "false", ...properties });
  // The copy also gives the box its height. It ends in a space, so that an empty last line counts.
  const copy = h("pre", { "aria-hidden": "true" });
  const unmark = () => {
    fill(copy, `${box.value} `);
    box.removeAttribute("aria-invalid");
  };
  box.addEventListener("input", unmark);

  function write(text) {
    box.value = text;
    unmark();
  }

  /** Mark the word or the sign at this place, and put the cursor there. */
  function mark(line, column) {
    const text = `${box.value} `;
    const start = Math.min(offsetOf(text, line, column), box.value.length);
    const [word = ""] = text.slice(start).match(/^(?:[\p{L}\d_?$:-]+|.)/u) ?? [];
    fill(copy, text.slice(0, start), h("mark", word || " "), text.slice(start + word.length));
    box.setAttribute("aria-invalid", "true");
    box.focus();
    box.setSelectionRange(start, start);
  }

  return { element: h(".editor", copy, box), text: () => box.value, write, mark };
}
