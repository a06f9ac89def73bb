import { link, one } from "./address.js";
import { catalogue } from "./catalogue.js";
import { compose } from "./compose.js";
import { afterClick, fill, h } from "./dom.js";
import { flows } from "./flows.js";
import { query } from "./query.js";
import { tables } from "./tables.js";

// A view gives its element, and a function that brings it up to date with the address.
const VIEWS = new Map([
  [null, ["Compose", compose]],
  ["catalogue", ["Catalogue", catalogue]],
  ["tables", ["Tables", tables]],
  ["flows", ["Flows", flows]],
  ["sparql", ["SPARQL", query]],
]);
let shown;

function show() {
  const name = VIEWS.has(one("view")) ? one("view") : null;
  const [title, view] = VIEWS.get(name);
  if (shown?.name !== name) {
    shown = { name, ...view() };
    const tab = ([key, [text]]) =>
      h("a", { ...link({ view: key, name: null, draft: null }), "aria-current": key === name && "page" }, text);
    const hadFocus = document.activeElement.closest("nav, main");
    fill(document.querySelector("nav"), [...VIEWS].map(tab));
    fill(document.querySelector("main"), shown.element);
    if (hadFocus) document.querySelector("nav [aria-current]").focus();
    document.title = `${title} · flowkb`;
  }
  shown.update();
}

addEventListener("popstate", () => afterClick(show));
show();
