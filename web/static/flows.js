// The flows that are registered in the store.

import { link, one } from "./address.js";
import { get } from "./api.js";
import { button, download, h, latest } from "./dom.js";

async function shown(signal) {
  const name = one("name");
  if (!name) return h(".welcome", h("h1", "Stored flows"), h("p", "kb register flow.xlm keeps a flow here, where SPARQL can see it."));
  const { description, svg, xlm } = await get("flow", { name }, signal);
  // As an image, a drawing can run nothing.
  const picture = h("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, alt: `A drawing of ${name}` });
  return h("article.panel", h("h2", name), h(".scroller.picture", { tabindex: 0 }, picture), h("p.prose", description), button("Download xLM", () => download("flow.xlm", xlm)));
}

export function flows() {
  const [listPlace, flowPlace] = [h("section.panel", { "aria-label": "Stored flows" }), h(".results")];
  const show = latest(flowPlace);
  latest(listPlace)(async (signal) => {
    const entries = await get("list/flows", {}, signal);
    const item = (entry) => h("li", h("a", link({ name: entry.name }), entry.name), h("span.faint", entry.source));
    return entries.length ? h("ul.entries", entries.map(item)) : h("p.faint", "No flow is stored yet.");
  });
  return { element: h(".split", listPlace, flowPlace), update: () => show(shown) };
}
