// The form for one plan: its choices and options, and what can then be done with it.

import { notePair, pairs } from "./address.js";
import { get, post } from "./api.js";
import { button, counted, download, h, latest, table } from "./dom.js";
import { asked } from "./question.js";

const ENGINES = { duckdb: "DuckDB", spark: "Spark", "spark-streaming": "Spark streaming" };

function choiceField(choice, changed) {
  const key = `${choice.step}.${choice.input}`;
  const onchange = ({ target }) => changed("bind", key, target.value);
  const radio = (name) => h("label.radio", h("input", { type: "radio", name: key, value: name, checked: pairs("bind")[key] === name, onchange }), name);
  return h("fieldset.field", h("legend", `Which field is ${key}?`), choice.names.map(radio));
}

function optionField(key, type, preset, changed) {
  const oninput = ({ target }) => changed("set", key, target.value === preset ? "" : target.value);
  const value = pairs("set")[key] ?? "";
  const values = type === "boolean" ? ["false", "true"] : /^join(_\d+)?\.kind$/.test(key) && ["inner", "left"];
  const control = values
    ? h("select", { oninput }, preset === null && h("option", ""), values.map((each) => h("option", { selected: each === (value || preset) }, each)))
    : h("input", { value, oninput, placeholder: preset ?? "Required", spellcheck: "false" });
  return h("label.field", h("span", key, " ", h("span.faint", type)), control);
}

/** The same, for a shell. */
function command(request) {
  const quote = (text) => {
    if (/^[\w@%+=:,./-]+$/.test(text)) return text;
    return text.includes("'") && !/["$`\\!]/.test(text) ? `"${text}"` : `'${text.replaceAll("'", "'\\''")}'`;
  };
  const joined = (object) => Object.entries(object).map((pair) => pair.join("="));
  const { bind, options, ...rest } = request;
  const flags = Object.entries({ ...rest, bind: joined(bind), set: joined(options) });
  return ["kb run", ...flags.flatMap(([name, values]) => [values ?? []].flat().map((value) => `--${name} ${quote(value)}`))].join(" ");
}

function findings({ conforms, findings }) {
  const verdict = h(conforms ? "p.good" : "p.problem", conforms ? "The flow is valid." : "The flow is not valid.");
  return [verdict, findings.map((each) => h(each.severity === "violation" ? "p.problem" : "p.beware", each.message))];
}

export function chosenPanel(plan) {
  const request = () => ({ ...asked(), pick: plan.id, bind: pairs("bind"), options: pairs("set") });
  const shell = h("code.shell", command(request()));
  const outcome = h(".outcome", { "aria-live": "polite" });
  const show = latest(outcome);
  const changed = (name, key, value) => {
    notePair(name, key, value);
    shell.textContent = command(request());
    show(() => []);
  };
  const unquoted = [...asked().goal, ...asked().where].join(" ").replace(/'[^']*'|"[^"]*"/g, "");
  const parameters = new Set([...unquoted.matchAll(/(?<![\w:]):(\w+)/g)].map((match) => match[1]));
  const options = plan.steps.flatMap((step) => Object.entries(step.options).map(([label, preset]) => [`${step.id}.${label}`, step.option_types[label], preset]));
  options.push(...plan.have.map((step) => [`${step.id}.path`, "path", null]), ...[...parameters].map((name) => [name, "parameter", null]));
  const fields = (isRequired) => options.filter(([, , preset]) => (preset === null) === isRequired).map((each) => optionField(...each, changed));

  const assembled = async (format) => (await post("assemble", { ...request(), format })).text();
  const saved = (name, format) => show(async () => (download(name, await assembled(format)), h("p.good", `Saved as ${name}.`)));
  const validate = () => show(async () => findings(await (await post("validate", { content: await assembled("xlm") })).json()));
  const preview = button("Preview rows", () =>
    show(async (signal) => {
      const { columns, rows } = await (await post("preview", request(), signal)).json();
      return [table(columns, rows), h("p.faint", `${counted(rows.length, "row")}. A preview shows 20 at most, and writes nothing.`)];
    }), { class: "primary" });
  get("server").then(({ previews }) => {
    if (!previews) preview.replaceWith(h("span.faint", "To preview rows, start kb serve with --allow-preview."));
  });
  const engine = h("select", { "aria-label": "Engine" }, Object.entries(ENGINES).map(([value, text]) => h("option", { value }, text)));
  const optional = fields(false);
  return h("section.panel.chosen", { "aria-label": `Plan ${plan.rank}, chosen` },
    h("h2", { id: "chosen", tabindex: -1 }, `Use plan ${plan.rank}`),
    h(".fields", plan.choices.map((each) => choiceField(each, changed)), fields(true)),
    optional.length && h("details", h("summary", `${counted(optional.length, "option")} with a default`), h(".fields", optional)),
    h(".actions", preview, button("Validate", validate), button("Download xLM", () => saved("flow.xlm", "xlm")),
      h("span.joined", button("Download the program for", () => saved("flow.py", engine.value)), engine)),
    outcome, shell);
}
