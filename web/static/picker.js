// A box that searches the catalogue's names and descriptions as you type. Arrows and Enter choose.

import { fill, h, problem } from "./dom.js";
import { matches } from "./phrases.js";
import { kindMark, nameMark } from "./titles.js";

/** `accepts` says which entries are offered. With `suggested`, those are offered before anything is typed. */
export function picker({
  id,
  placeholder,
  kind,
  search: find = matches,
  accepts = () => true,
  suggested = () => [],
  picked,
}) {
  let entries = [];
  let active = 0;
  let failure = null;
  let searching = Promise.resolve();
  const list = h("ul.matches", {
    id: `${id}-matches`,
    role: "listbox",
    "aria-label": "Matches",
    hidden: true,
    tabindex: -1,
  });
  const input = h("input", {
    id,
    placeholder,
    role: "combobox",
    autocomplete: "off",
    spellcheck: "false",
    "aria-controls": list.id,
    "aria-expanded": "false",
    oninput: () => (searching = search()),
    onfocus: () => (searching = search()),
    onblur,
    onkeydown,
  });

  async function search() {
    const text = input.value.trim();
    failure = null;
    let found = [];
    try {
      found = text ? await find(text, kind) : suggested();
    } catch (error) {
      failure = error;
    }
    if (text !== input.value.trim() || document.activeElement !== input) return;
    offer(text || found.length ? found.filter((entry) => !entry.deprecated && accepts(entry)).slice(0, 30) : null);
  }

  const nothing = () =>
    failure ? problem(failure) : h("li.faint", "Nothing matches. Press Enter to use the text as you typed it.");

  /** Words that were not taken are no part of the question, so they do not stay in view. */
  function onblur() {
    if (document.hasFocus()) input.value = "";
    offer(null);
  }

  /** A press on a match takes it, and leaves the focus in the box. */
  const press = (entry) => (event) => {
    event.preventDefault();
    take(entry.name, entry);
  };

  function offer(found, at = 0) {
    entries = found ?? [];
    active = at;
    list.hidden = !found;
    const option = (entry, place) =>
      h(
        "li",
        { id: `${id}-${place}`, role: "option", "aria-selected": String(place === active), onmousedown: press(entry) },
        h("b", entry.label || entry.name),
        nameMark(entry),
        kindMark(entry),
        h("span.faint", entry.description || entry.summary),
      );
    fill(list, entries.length ? entries.map(option) : nothing());
    input.setAttribute("aria-expanded", String(!list.hidden));
    input.setAttribute("aria-activedescendant", entries.length ? `${id}-${active}` : "");
    if (found) list.children[active].scrollIntoView({ block: "nearest" });
  }

  function take(name, entry) {
    input.value = "";
    offer(null);
    if (name) picked(name, entry);
  }

  async function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && entries.length) {
      event.preventDefault();
      offer(entries, (active + step + entries.length) % entries.length);
    } else if (event.key === "Enter") {
      await searching;
      if (!failure) take(entries[active]?.name ?? input.value.trim(), entries[active]);
    } else if (event.key === "Escape") offer(null);
  }

  return h(".picker", input, list);
}
