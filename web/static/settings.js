// What can be set for a plan, and the controls that set it. Each calls `changed` with the address's parameter, a key and a value.

import { pairs } from "./address.js";
import { asked } from "./asked.js";
import { h } from "./dom.js";

/** The `:name` parameters of the question. */
export function parameterNames() {
  const { goal, where, order_by } = asked();
  const unquoted = [...goal, ...where, ...order_by].join(" ").replace(/'[^']*'|"[^"]*"/g, "");
  return [...new Set([...unquoted.matchAll(/(?<![\w:]):(\w+)/g)].map((match) => match[1]))];
}

/** The options of the plan's steps, and the question's parameters. The `preset` of one that is required is null. */
export function settingsOf(plan) {
  const settings = [];
  for (const step of plan.steps) {
    for (const [label, preset] of Object.entries(step.options)) {
      settings.push({ key: `${step.id}.${label}`, type: step.option_types[label], preset });
    }
  }
  for (const step of plan.have) settings.push({ key: `${step.id}.path`, type: "path", preset: null });
  for (const key of parameterNames()) settings.push({ key, type: "parameter", preset: null });
  return settings;
}

export function choiceField(choice, changed) {
  const key = `${choice.step}.${choice.input}`;
  const onchange = ({ target }) => changed("bind", key, target.value);
  const radio = (name) =>
    h(
      "label.radio",
      h("input", {
        type: "radio",
        required: true,
        name: key,
        value: name,
        checked: pairs("bind")[key] === name,
        onchange,
      }),
      name,
    );
  return h("fieldset.field", h("legend", `Which field is ${key}?`), choice.names.map(radio));
}

/** The values that a setting can have, if they are few enough for a list. */
function valuesOf({ key, type }) {
  if (type === "boolean") return ["false", "true"];
  return /^join(_\d+)?\.kind$/.test(key) ? ["inner", "left"] : null;
}

export function settingField(setting, changed) {
  const { key, type, preset } = setting;
  const oninput = ({ target }) => changed("set", key, target.value === preset ? "" : target.value);
  const value = pairs("set")[key] ?? "";
  const values = valuesOf(setting);
  const option = (text) => h("option", { selected: text === (value || preset) }, text);
  const control = values
    ? h("select", { oninput }, preset === null && h("option", ""), values.map(option))
    : h("input", {
        name: key,
        value,
        oninput,
        required: preset === null,
        placeholder: preset ?? "Required",
        spellcheck: "false",
      });
  return h("label.field", h("span", key, " ", h("span.faint", type)), control);
}
