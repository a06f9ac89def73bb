// What the page calls its controls, and the server's messages in those words.

export const SWITCHES = {
  distinct: "Equal rows once",
  empty_groups: "Keep empty groups",
  allow_overlap: "Let groups overlap",
};

/** Each constraint as a sentence. A and B stand for PEs or operations, T and U for types, and N for a number. */
export const CONSTRAINTS = {
  use_all: "Use every field that I have",
  use_any: "Use some field that I have",
  make_goal: "A step makes each goal",
  use_all_results: "Use every output of every step",
  allow_unused: "Allow steps whose outputs are unused",
  narrow: "Let an output stand as a narrower type",
  min_steps: "At least N steps",
  max_steps: "At most N steps",
  include: "Some step is A",
  end_with: "The last step is A",
  once: "No A comes twice",
  before: "Every A comes before every B",
  if_then: "Each A has B after it",
  if_then_not: "No A has B after it",
  only_after: "Each A has B before it",
  followed_by: "Each A has B right after it",
  preceded_by: "Each A has B right before it",
  feeds: "Some A feeds B",
  never_feeds: "No A feeds B",
  via_type: "Some T is used",
  avoid_type: "No T is used",
  if_type_then: "After each T is used, U is",
  if_type_then_not: "After T is used, no U is",
  takes: "Some A takes T",
  gives: "Some A gives T",
};
export const BLANKS = /\b[ABTUN]\b/g;

const CONTROLS = {
  goal: "What do you want to know?",
  source: "From",
  sink: "Into",
  via: "By way of",
  avoid: "Never using",
  have: "Starting from",
  where: "Only where",
  order_by: "In order of",
  limit: "Rows at most",
  pick: "Choose",
  bind: "Which field",
  set: "Options",
  top: "More plans",
  ...SWITCHES,
  ...CONSTRAINTS,
};

// Advice for the command line, and what to say here in its place.
const ADVICE = [
  [
    /With --rejects FILE, such rows are set aside\./g,
    "If you download the program, it can set such rows aside.",
  ],
  [/Give one flag of each line, or --auto-bind to take the nearest:/g, "Choose one from each line:"],
  [/Give one (?:flag|--pick, or use the wording below it):/g, "Choose one:"],
  [/`kb search` finds/g, "The catalogue's search finds"],
  [/ `kb dictionary [^`]*--engine[^`]*` says what to write for it\./g, ""],
  [/(?<=^|\. )--goal (?=['"])/g, "Asking for "],
  [/^body\.limit: .*/g, "--limit must be a whole number."],
  [/--set (?=\S+=)/g, "the option "],
  [/--engine (?=\w)/g, "the engine "],
];
// Flags for which the page has no control. A sentence that names one is of no use here.
const UNAVAILABLE =
  /--(?:rejects|count-all|timeout|explore|unset|auto-bind|follow|checkpoint|provenance|pin|show|format)\b/;

/** The server names the command line's flags. This names the control for each, and leaves out advice that has none. */
export function inOurWords(text) {
  for (const [advice, ours] of ADVICE) text = text.replace(advice, ours);
  const [cause, ...rest] = text.split(/(?<=\.)(?=\s)/);
  const useful = rest.filter((sentence) => !UNAVAILABLE.test(sentence));
  return [cause, ...useful].join("").replace(/--(\w[\w-]*)/g, (flag, name) => {
    const key = name.replaceAll("-", "_");
    return Object.hasOwn(CONTROLS, key) ? `“${CONTROLS[key]}”` : flag;
  });
}

/** A role such as `office@manager` as "the manager's office's". */
export function whose(role) {
  const owners = role.replaceAll('"', "").split("@").reverse();
  const possessive = (name) => (/[^s]s$/.test(name) ? `${name}'` : `${name}'s`);
  return `the ${owners.map(possessive).join(" ")}`;
}
