// The page's state is its URL, so any view can be shared, and Back undoes a change.

export const all = (name) => new URLSearchParams(location.search).getAll(name);
export const one = (name) => all(name)[0] ?? null;

/** The address with these parameters changed. Each is a value, a list of them, or null. */
export function changed(changes) {
  const parameters = new URLSearchParams(location.search);
  for (const [name, values] of Object.entries(changes)) {
    parameters.delete(name);
    for (const value of [values ?? []].flat()) parameters.append(name, value);
  }
  return `?${parameters}`;
}

export function go(changes) {
  history.pushState(null, "", changed(changes));
  dispatchEvent(new PopStateEvent("popstate"));
}

/** For a change that is already on the page. */
export function note(changes) {
  history.replaceState(null, "", changed(changes));
}

/** Parameters such as `bind=join.left=start`, as an object. */
export function pairs(name) {
  return Object.fromEntries(all(name).map((pair) => pair.split(/=(.*)/s, 2)));
}

export function notePair(name, key, value) {
  const others = Object.entries({ ...pairs(name), [key]: value }).filter(([, text]) => text);
  note({ [name]: others.map((pair) => pair.join("=")) });
}

/** The properties of a link within the page. */
export function link(changes) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  // The address may have changed since the link was made, and a new tab or a copy of the link should have it as it is.
  const refresh = ({ currentTarget }) => currentTarget.setAttribute("href", changed(changes));
  return { href: changed(changes), onclick, onpointerenter: refresh, onfocus: refresh };
}
