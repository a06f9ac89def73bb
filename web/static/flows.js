// The flows that are registered in the store.

import { link, one } from "./address.js";
import { get } from "./api.js";
import { button, download, h, latest } from "./dom.js";
import { framed } from "./picture.js";

async function shown(signal) {
  const name = one("name");
  if (!name)
    return h(
      ".welcome",
      h("h1", "Stored flows"),
      h("p", "Run kb register flow.xlm to store a flow. It then appears here, and you can query it with SPARQL."),
    );
  const flow = await get("flow", { name }, signal);
  // As an image, a drawing can run nothing.
  const picture = h("img", {
    src: `data:image/svg+xml,${encodeURIComponent(flow.svg)}`,
    alt: `A drawing of ${flow.name}`,
  });
  const saveXlm = button("Download xLM", () => download(`${flow.name}.xlm`, flow.xlm));
  return h(
    "article.panel",
    h("h2", flow.name),
    framed(picture, flow.svg, flow.name, saveXlm),
    h("p.prose", flow.description),
  );
}

async function listed(signal) {
  const entries = await get("list/flows", {}, signal);
  const item = (entry) => h("li", h("a", link({ name: entry.iri }), entry.name), h("span.faint", entry.source));
  return entries.length ? h("ul.entries", entries.map(item)) : h("p.faint", "No flow is stored yet.");
}

export function flows() {
  const [listPlace, flowPlace] = [h("div"), h(".results")];
  const [showList, show] = [latest(listPlace), latest(flowPlace)];
  const list = h(
    "section.panel",
    { "aria-label": "Stored flows" },
    listPlace,
    h(
      ".actions",
      button("Refresh", () => showList(listed)),
    ),
  );
  showList(listed);
  return { element: h(".split.slim", list, flowPlace), update: () => show(shown) };
}
