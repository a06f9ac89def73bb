// Building elements. A string becomes a text node and is never parsed, so the catalogue's text stays text.

const MOST_LISTED = 300;

/** `h("a.brand", {href}, "text", child)`. A property that starts with `on` is a listener. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const properties = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...parts);
}

/** An element of SVG. */
export function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child));
  return element;
}

export function button(text, onclick, properties = {}) {
  return h("button", { type: "button", onclick, ...properties }, text);
}

/** The options of a list, from the text for each value. */
export function options(texts, chosen) {
  return Object.entries(texts).map(([value, text]) => h("option", { value, selected: value === chosen }, text));
}

/** The first of many things as elements, and a button that puts the next in its place. */
export function someOf(things, draw) {
  const rest = things.slice(MOST_LISTED);
  const more = button(`${rest.length.toLocaleString("en")} more`, () => more.replaceWith(...someOf(rest, draw)), {
    class: "plain",
  });
  return [...things.slice(0, MOST_LISTED).map(draw), ...(rest.length ? [more] : [])];
}

export function problem(error) {
  return h("p.problem", { role: "alert" }, error.message);
}

const looksNumeric = (rows, at) => rows.every((row) => row[at] === null || /^-?(0|[1-9]\d*)(\.\d+)?$/.test(row[at]));

export function table(columns, rows, isNumber = columns.map((_, at) => looksNumeric(rows, at))) {
  const cell = (tag, value, at) => h(tag + (isNumber[at] ? ".number" : ""), value ?? h("span.faint", "null"));
  const line = (tag, row) =>
    h(
      "tr",
      row.map((value, at) => cell(tag, value, at)),
    );
  return h(
    ".scroller",
    { tabindex: 0 },
    h(
      "table",
      h("thead", line("th", columns)),
      h(
        "tbody",
        rows.map((row) => line("td", row)),
      ),
    ),
  );
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}

let press = null;
// A list that opens takes the release of the button for itself.
addEventListener(
  "mousedown",
  ({ button, target }) => (press ??= button === 0 && !target.closest?.("select") ? Promise.withResolvers() : null),
  true,
);
for (const name of ["mouseup", "dragend", "contextmenu", "keydown"]) {
  addEventListener(
    name,
    () => {
      if (press) setTimeout(press.resolve);
      press = null;
    },
    true,
  );
}

/** Do this now, or after a click that has begun. A click is lost if its target moves before the button comes up. */
export function afterClick(work) {
  return press ? press.promise.then(work) : work();
}

/** A function that shows in `place` what its work gives, or its error, unless a later call has begun. */
export function latest(place) {
  let current;
  return async (work) => {
    current?.abort();
    const { signal } = (current = new AbortController());
    place.setAttribute("aria-busy", "true");
    const shown = await Promise.resolve(signal).then(work).catch(problem);
    await afterClick(() => signal.aborted || fill(place, shown).removeAttribute("aria-busy"));
  };
}
