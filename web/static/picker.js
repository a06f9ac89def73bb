// A box that searches the catalogue's names and descriptions as you type. Arrows and Enter choose.

import { get } from "./api.js";
import { fill, h } from "./dom.js";

/** `accepts` says which entries are offered. With `suggested`, those are offered before anything is typed. */
export function picker({ id, placeholder, kind, accepts = () => true, suggested = () => [], picked }) {
  let entries = [];
  let active = 0;
  let searching = Promise.resolve();
  const list = h("ul.matches", { id: `${id}-matches`, role: "listbox", "aria-label": "Matches", hidden: true, tabindex: -1 });
  const input = h("input", {
    id, placeholder, role: "combobox", autocomplete: "off", spellcheck: "false", "aria-controls": list.id, "aria-expanded": "false",
    oninput: () => (searching = search()), onfocus: () => (searching = search()), onblur: () => offer(null), onkeydown,
  });

  async function search() {
    const text = input.value.trim();
    const found = text ? await get("search", { text, top: 200, ...(kind && { kind }) }).catch(() => []) : suggested();
    if (text !== input.value.trim() || document.activeElement !== input) return;
    offer(text || found.length ? found.filter(accepts).slice(0, 30) : null);
  }

  function offer(found, at = 0) {
    [entries, active, list.hidden] = [found ?? [], at, !found];
    const option = (entry, place) =>
      h("li", { id: `${id}-${place}`, role: "option", "aria-selected": String(place === active), onmousedown: (event) => (event.preventDefault(), take(entry.name)) },
        h("b", entry.label || entry.name), h("span.faint", entry.description || entry.summary));
    fill(list, entries.length ? entries.map(option) : h("li.faint", "Nothing matches. Enter takes it as you typed it."));
    input.setAttribute("aria-expanded", String(!list.hidden));
    input.setAttribute("aria-activedescendant", entries.length ? `${id}-${active}` : "");
    if (found) list.children[active].scrollIntoView({ block: "nearest" });
  }

  function take(name) {
    input.value = "";
    offer(null);
    if (name) picked(name);
  }

  async function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && entries.length) {
      event.preventDefault();
      offer(entries, (active + step + entries.length) % entries.length);
    } else if (event.key === "Enter") {
      await searching;
      take(entries[active]?.name ?? input.value.trim());
    } else if (event.key === "Escape") offer(null);
  }

  return h(".picker", input, list);
}
