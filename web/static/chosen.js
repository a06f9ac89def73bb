// The form for one plan: its choices and options, and what can then be done with it.

import { note, notePair, one, pairs } from "./address.js";
import { get } from "./api.js";
import { asked } from "./asked.js";
import { button, counted, h, latest, options } from "./dom.js";
import { abilities, saveCwl, saveFlow, saveProgram, validate } from "./files.js";
import { previewView, resultView } from "./result.js";
import { choiceField, settingField, settingsOf } from "./settings.js";
import { command } from "./shell.js";

// The data types of options that could name a file or a URL. The server takes none for a run of its own.
const TEXT_TYPES = ["string", "binary", "path"];
const ENGINES = { duckdb: "DuckDB", spark: "Spark", "spark-streaming": "Spark streaming" };

const only = (name, applies) => Object.fromEntries(Object.entries(pairs(name)).filter(applies));

/** `actions` says whether the question has changed since this plan was found, and keeps the action that is due. */
export function chosenPanel(plan, actions) {
  const settings = settingsOf(plan);
  const request = () => ({
    ...asked(),
    pick: plan.id,
    bind: only("bind", ([key, field]) =>
      plan.choices.some(({ step, input, names }) => `${step}.${input}` === key && names.includes(field)),
    ),
    options: only("set", ([key]) => settings.some((setting) => setting.key === key)),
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
  const isInView = ({ key, preset }) => preset === null || Object.hasOwn(pairs("set"), key);
  const field = (setting) => settingField(setting, changed);
  const inView = h(
    ".fields",
    plan.choices.map((choice) => choiceField(choice, changed)),
    settings.filter(isInView).map(field),
  );
  const folded = settings.filter((setting) => !isInView(setting)).map(field);
  const isChoice = (input) => input.type === "radio";
  const isOfTheSink = (key) =>
    plan.steps.some((step) => step.after.length === 1 && !step.adds.length && key.startsWith(`${step.id}.`));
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

  /** The buttons that show rows, or else why there are none. */
  function rowActions() {
    const isUnknownText = ({ key, type, preset }) => preset === null && TEXT_TYPES.includes(type) && !isOfTheSink(key);
    const needed = settings.find(isUnknownText)?.key;
    if (needed) {
      const advice = `This plan needs ${needed}, but the page can read only data that the catalogue names. Download the plan to run it.`;
      return h("p.faint", advice);
    }
    const showResult = (signal) => resultView(request(), signal);
    const showPreview = (signal) => previewView(request(), signal);
    const buttons = h(
      "span.actions",
      action("Show the result", isForRows, showResult, { stays: true, class: "primary" }),
      action("Preview rows", isForRows, showPreview, { stays: true }),
    );
    const advice = h("p.faint", "To see rows here, start the server with kb serve --allow-preview.");
    get("server")
      .then(({ previews }) => previews || buttons.replaceWith(advice))
      .catch(() => {});
    return buttons;
  }

  const rows = rowActions();
  const keepEngine = () => note({ engine: engine.value });
  const engine = h("select", { "aria-label": "Engine", onchange: keepEngine }, options(ENGINES, one("engine")));
  const programButton = action(
    "Download the program for",
    () => true,
    () => saveProgram(request(), engine.value),
  );
  const program = h("span.joined", programButton, engine);
  const cwl = action("Download CWL", isChoice, () => saveCwl(request()), { hidden: true });
  const flow = action("Download xLM", isChoice, () => saveFlow(request(), !program.hidden));
  const check = action("Validate", isChoice, () => validate(request()));

  /** The controls for a run stay hidden until the server has said that flowkb can run the plan. */
  async function offerWhatWorks() {
    const pathFieldOf = ({ id }) => inView.querySelector(`[name="${CSS.escape(id)}.path"]`).closest("label");
    const pathFields = plan.have.map(pathFieldOf);
    const runControls = [...pathFields, rows, program, shell];
    for (const control of runControls) control.hidden = true;
    const { hasCwl, canRun } = await abilities(request());
    cwl.hidden = !hasCwl;
    if (canRun) {
      for (const control of runControls) control.hidden = false;
      return;
    }
    // Such a workflow takes its inputs from the file that is downloaded with it.
    for (const pathField of pathFields) pathField.remove();
    rows.replaceWith(h("p.faint", "This plan has tools that flowkb does not run itself."));
  }

  // A workflow of tools starts from the fields that the user has.
  if (plan.have.length) offerWhatWorks();

  const defaults = h(
    "details",
    h("summary", `${counted(folded.length, "option")} with a default`),
    h(".fields", folded),
  );
  return h(
    "section.panel.chosen",
    { "aria-label": `Plan ${plan.rank}, chosen` },
    h("h2", { id: "chosen", tabindex: -1 }, `Use plan ${plan.rank}`),
    // The cards may be out of view, and the columns' names do not say which meaning this is.
    Object.keys(plan.roles).length && h("p.said", `${plan.meaning}.`),
    inView,
    folded.length && defaults,
    h(".actions", rows, check, flow, cwl, program),
    outcome,
    shell,
  );
}
