// The form for one plan: its choices and options, and what can then be done with it.

import { note, notePair, one, pairs } from "./address.js";
import { get, post } from "./api.js";
import { asked } from "./asked.js";
import { button, counted, download, h, latest, options, table } from "./dom.js";
import { resultView } from "./result.js";
import { inOurWords } from "./words.js";

// The data types of options that could name a file or a URL. The server takes none for a run of its own.
const TEXT_TYPES = ["string", "binary", "path"];
const ENGINES = { duckdb: "DuckDB", spark: "Spark", "spark-streaming": "Spark streaming" };

function choiceField(choice, changed) {
  const key = `${choice.step}.${choice.input}`;
  const onchange = ({ target }) => changed("bind", key, target.value);
  const radio = (name) => h("label.radio", h("input", { type: "radio", required: true, name: key, value: name, checked: pairs("bind")[key] === name, onchange }), name);
  return h("fieldset.field", h("legend", `Which field is ${key}?`), choice.names.map(radio));
}

function optionField(key, type, preset, changed) {
  const oninput = ({ target }) => changed("set", key, target.value === preset ? "" : target.value);
  const value = pairs("set")[key] ?? "";
  const values = type === "boolean" ? ["false", "true"] : /^join(_\d+)?\.kind$/.test(key) && ["inner", "left"];
  const control = values
    ? h("select", { oninput }, preset === null && h("option", ""), values.map((each) => h("option", { selected: each === (value || preset) }, each)))
    : h("input", { name: key, value, oninput, required: preset === null, placeholder: preset ?? "Required", spellcheck: "false" });
  return h("label.field", h("span", key, " ", h("span.faint", type)), control);
}

/** The same, for a shell. */
function command(request) {
  const quote = (text) => {
    if (/^[\w@%+=:,./-]+$/.test(text)) return text;
    return text.includes("'") && !/["$`\\!]/.test(text) ? `"${text}"` : `'${text.replaceAll("'", "'\\''")}'`;
  };
  const joined = (object) => Object.entries(object).map((pair) => pair.join("="));
  const { bind, options, constraints, ...rest } = request;
  const flags = Object.entries({ ...rest, ...constraints, bind: joined(bind), set: joined(options) });
  const words = ([name, values]) => {
    const flag = `--${name.replaceAll("_", "-")}`;
    if (typeof values === "boolean") return values ? [flag] : [];
    return [values ?? []].flat().map((value) => `${flag} ${quote(String(value))}`);
  };
  return ["kb run", ...flags.flatMap(words)].join(" ");
}

function findings({ conforms, findings }) {
  const verdict = h(conforms ? "p.good" : "p.problem", conforms ? "The flow is valid." : "The flow is not valid.");
  return [verdict, findings.map((each) => h(each.severity === "violation" ? "p.problem" : "p.beware", inOurWords(each.message)))];
}

function optionsOf(plan) {
  const unquoted = [...asked().goal, ...asked().where, ...asked().order_by].join(" ").replace(/'[^']*'|"[^"]*"/g, "");
  const parameters = new Set([...unquoted.matchAll(/(?<![\w:]):(\w+)/g)].map((match) => match[1]));
  return [
    ...plan.steps.flatMap((step) => Object.entries(step.options).map(([label, preset]) => [`${step.id}.${label}`, step.option_types[label], preset])),
    ...plan.have.map((step) => [`${step.id}.path`, "path", null]),
    ...[...parameters].map((name) => [name, "parameter", null]),
  ];
}

const only = (name, applies) => Object.fromEntries(Object.entries(pairs(name)).filter(applies));

/** `actions` says whether the question has changed since this plan was found, and keeps the action that is due. */
export function chosenPanel(plan, actions) {
  const settings = optionsOf(plan);
  const parameters = settings.filter(([, type]) => type === "parameter").map(([name]) => name);
  const request = (without = []) => ({
    ...asked(),
    pick: plan.id,
    bind: only("bind", ([key, field]) => plan.choices.some((each) => `${each.step}.${each.input}` === key && each.names.includes(field))),
    options: only("set", ([key]) => settings.some(([known]) => known === key) && !without.includes(key)),
  });
  const shell = h("code.shell", command(request()));
  const outcome = h(".outcome", { "aria-live": "polite" });
  const show = latest(outcome);
  const changed = (name, key, value) => {
    notePair(name, key, value);
    shell.textContent = command(request());
    actions.due = null;
    show(() => []);
  };

  // An option that is not at its default changes the rows, so it is never folded away.
  const isInView = ([key, , preset]) => preset === null || Object.hasOwn(pairs("set"), key);
  const field = (setting) => optionField(...setting, changed);
  const inView = h(".fields", plan.choices.map((each) => choiceField(each, changed)), settings.filter(isInView).map(field));
  const folded = settings.filter((setting) => !isInView(setting)).map(field);
  const isChoice = (input) => input.type === "radio";
  const isOfTheSink = (key) => plan.steps.some((step) => step.after.length === 1 && !step.adds.length && key.startsWith(`${step.id}.`));
  const isForRows = (input) => isChoice(input) || !isOfTheSink(input.name);

  /** A button whose work is done once the controls that it `needs` are filled in. Work that `stays` follows the question. */
  function action(text, needs, work, { stays = false, ...properties } = {}) {
    const begin = (check) => {
      const isReady = [...inView.querySelectorAll("input")].filter(needs).every(check);
      actions.due = isReady && stays ? text : null;
      if (isReady) show(work);
    };
    const onclick = () => {
      if (actions.isStale()) actions.due = text;
      else begin((input) => input.reportValidity());
    };
    if (actions.due === text) begin((input) => input.checkValidity());
    return button(text, onclick, properties);
  }

  const server = get("server");
  const assembled = async (format) => (await post("assemble", { ...request(format === "xlm" ? parameters : []), format })).text();
  const leftOpen = parameters.length && h("p.beware", `A flow leaves ${parameters.map((name) => `:${name}`).join(" and ")} open, to be given when it is run.`);
  const validated = async () => [findings(await (await post("validate", { content: await assembled("xlm") })).json()), leftOpen];
  const whereItBelongs = async (names, command) =>
    h("p.good", `Saved as ${names}. Its paths start from `, h("code", (await server).folder), ", so move it to that folder. There, run ", h("code", command), ".");

  async function saveFlow() {
    download("flow.xlm", await assembled("xlm"));
    return [await whereItBelongs("flow.xlm", "kb run flow.xlm"), leftOpen];
  }

  async function saveProgram() {
    download("flow.py", await assembled(one("engine") ?? "duckdb"));
    return whereItBelongs("flow.py", "python flow.py");
  }

  async function saveCwl() {
    const { workflow, inputs, workflow_name, inputs_name } = await (await post("cwl", request())).json();
    download(workflow_name, workflow);
    download(inputs_name, inputs);
    return whereItBelongs(`${workflow_name}, with ${inputs_name} for you to fill in`, `cwltool ${workflow_name} ${inputs_name}`);
  }

  async function previewed(signal) {
    const { columns, kinds, rows, notes } = await (await post("first-rows", request(), signal)).json();
    return [table(columns, rows, kinds.map((kind) => kind === "number")), notes.map((text) => h("p.said", inOurWords(text))), h("p.faint", `${counted(rows.length, "row")}. A preview stops at 20, so the result may have more.`)];
  }

  const unknownText = settings.find(([key, type, preset]) => preset === null && TEXT_TYPES.includes(type) && !isOfTheSink(key));
  const rowActions = unknownText
    ? h("p.faint", `This page reads only what the catalogue names, and this plan needs ${unknownText[0]}. Download it to run it.`)
    : h("span.actions",
      action("Show the result", isForRows, (signal) => resultView(request(), signal), { stays: true, class: "primary" }),
      action("Preview rows", isForRows, previewed, { stays: true }));
  server.then(({ previews }) => previews || rowActions.replaceWith(h("p.faint", "To see rows here, start the server as kb serve --allow-preview.")), () => {});

  // Only a flow of tools can be written as CWL, and only the server knows which PEs are tools.
  const cwl = action("Download CWL", isChoice, saveCwl, { hidden: true });
  if (plan.have.length) post("cwl", { ...request(), auto_bind: true }).then(() => (cwl.hidden = false), () => {});
  const engine = h("select", { "aria-label": "Engine", onchange: () => note({ engine: engine.value }) }, options(ENGINES, one("engine")));
  return h("section.panel.chosen", { "aria-label": `Plan ${plan.rank}, chosen` },
    h("h2", { id: "chosen", tabindex: -1 }, `Use plan ${plan.rank}`),
    inView,
    folded.length && h("details", h("summary", `${counted(folded.length, "option")} with a default`), h(".fields", folded)),
    h(".actions", rowActions, action("Validate", isChoice, validated), action("Download xLM", isChoice, saveFlow), cwl,
      h("span.joined", action("Download the program for", () => true, saveProgram), engine)),
    outcome, shell);
}
