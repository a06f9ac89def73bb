// The command that does in a terminal what the page is asking.

function quoted(text) {
  if (/^[\w@%+=:,./-]+$/.test(text)) return text;
  const suitsDoubleQuotes = text.includes("'") && !/["$`\\!]/.test(text);
  return suitsDoubleQuotes ? `"${text}"` : `'${text.replaceAll("'", "'\\''")}'`;
}

/** `kb run` with the flags that a request of the API stands for. */
export function command({ bind, options, constraints, ...question }) {
  const assignments = (object) => Object.entries(object).map((pair) => pair.join("="));
  const flags = { ...question, ...constraints, bind: assignments(bind), set: assignments(options) };
  const words = ["kb run"];
  for (const [name, values] of Object.entries(flags)) {
    const flag = `--${name.replaceAll("_", "-")}`;
    for (const value of [values].flat()) {
      if (value === true) words.push(flag);
      else if (value !== false && value !== null) words.push(flag, quoted(String(value)));
    }
  }
  return words.join(" ");
}
