// The files that a plan can be saved as. Each function is given a request for the plan, and gives what to tell the user.

import { get, post } from "./api.js";
import { download, h } from "./dom.js";
import { parameterNames } from "./settings.js";
import { inOurWords } from "./words.js";

// How the server says that a step has no code for any engine.
const NO_CODE = /is a command-line tool|there is nothing to run/;

async function assembled(request, format) {
  return (await post("assemble", { ...request, format })).text();
}

/** A flow holds no values for the question's parameters. */
function flowText(request) {
  const options = { ...request.options };
  for (const name of parameterNames()) delete options[name];
  return assembled({ ...request, options }, "xlm");
}

function openParameters() {
  const names = parameterNames().map((name) => `:${name}`);
  return names.length && h("p.beware", `The flow does not store ${names.join(" or ")}. Use --set when you run it.`);
}

async function whereItBelongs(names, command) {
  const { folder } = await get("server");
  const place = [" Its paths are relative to ", h("code", folder), ", so move it to that folder."];
  return h("p.good", `Saved as ${names}.`, place, command && [" There, run ", h("code", command), "."]);
}

/** Whether the plan can be written as CWL, and whether flowkb can run it. Only the server knows which PEs are tools. */
export async function abilities(request) {
  const trial = { ...request, auto_bind: true };
  const faultOf = (reply) => reply.then(() => null).catch((error) => error.message);
  const [cwlFault, programFault] = await Promise.all([
    faultOf(post("cwl", trial)),
    faultOf(assembled(trial, "duckdb")),
  ]);
  return { hasCwl: cwlFault === null, canRun: !NO_CODE.test(programFault ?? "") };
}

export async function validate(request) {
  const reply = await post("validate", { content: await flowText(request) });
  const { conforms, findings } = await reply.json();
  const verdict = conforms ? h("p.good", "The flow is valid.") : h("p.problem", "The flow is not valid.");
  const line = ({ severity, message }) => h(severity === "violation" ? "p.problem" : "p.beware", inOurWords(message));
  return [verdict, findings.map(line), openParameters()];
}

export async function saveFlow(request, canRun) {
  download("flow.xlm", await flowText(request));
  return [await whereItBelongs("flow.xlm", canRun && "kb run flow.xlm"), openParameters()];
}

export async function saveProgram(request, engine) {
  download("flow.py", await assembled(request, engine));
  return whereItBelongs("flow.py", "python flow.py");
}

export async function saveCwl(request) {
  const { workflow, inputs, workflow_name, inputs_name } = await (await post("cwl", request)).json();
  download(workflow_name, workflow);
  download(inputs_name, inputs);
  const names = `${workflow_name}, with ${inputs_name} for you to fill in`;
  return whereItBelongs(names, `cwltool ${workflow_name} ${inputs_name}`);
}
