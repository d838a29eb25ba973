// The spec editor. The JSON text is the truth; the form, which the server draws, is a view of it.

import { ApiError, post, showErrors } from "./api.js";
import { commaFault } from "./numbers.js";

const editor = document.querySelector("#editor");
const [source, fields, estimate, run] = ["#spec", "#fields", "#estimate", "#run"].map((id) => editor.querySelector(id));
const PAUSE_MS = 250;
let pending = new AbortController();
let formIsStale = false;
let focused = "";

function parseValue(text) {
  try {
    return JSON.parse(text);
  } catch {
    // People write .5 and +1, which JSON does not. Other text is a formula or a word.
    return Number.isFinite(Number(text)) ? Number(text) : text;
  }
}

const words = (text) => text.split(",").map((word) => word.trim()).filter(Boolean);

const READERS = {
  text: (text) => text,
  words,
  value: (text) => parseValue(text.trim()),
  values: (text) => {
    const list = parseValue(`[${text}]`);
    return Array.isArray(list) ? list : words(text).map(parseValue);
  },
};

// Sets the value at a path of the spec, or removes it if the value is undefined.
function write(path, value) {
  const spec = JSON.parse(source.value);
  let parent = spec;
  for (const [depth, step] of path.slice(0, -1).entries()) {
    // A model may be written as just its type.
    if (typeof parent[step] === "string") parent[step] = { type: parent[step] };
    parent = parent[step] ??= typeof path[depth + 1] === "number" ? [] : {};
  }
  if (value !== undefined) parent[path.at(-1)] = value;
  else if (Array.isArray(parent)) parent.splice(path.at(-1), 1);
  else delete parent[path.at(-1)];
  if (spec.models?.length === 0) delete spec.models;
  source.value = JSON.stringify(spec, null, 2);
}

function duration(seconds) {
  if (seconds < 1) return "under 1 s";
  if (seconds < 90) return `about ${Math.round(seconds)} s`;
  return seconds < 5400 ? `about ${Math.round(seconds / 60)} min` : `about ${(seconds / 3600).toFixed(1)} h`;
}

function showEstimate(report) {
  const megabytes = report && report.estimated_memory_bytes / 1e6;
  const facts = report && {
    points: report.points.toLocaleString("en"),
    trials: report.trials.toLocaleString("en"),
    time: duration(report.estimated_seconds),
    memory: megabytes < 1000 ? `${Math.ceil(megabytes)} MB` : `${(megabytes / 1000).toFixed(1)} GB`,
  };
  for (const cell of estimate.querySelectorAll("[data-fact]")) cell.textContent = facts?.[cell.dataset.fact] ?? "–";
}

// Empty fields show the defaults that the server filled in.
function showDefaults(resolved) {
  for (const input of fields.querySelectorAll("[data-syntax]:enabled")) {
    const value = JSON.parse(input.dataset.path).reduce((parent, step) => parent?.[step], resolved) ?? "";
    if (input.options) input.options[0].textContent = input.value ? "default" : `${value}`;
    else if (typeof value !== "object") input.placeholder = value;
    else input.placeholder = Array.isArray(value) ? JSON.stringify(value).slice(1, -1) : JSON.stringify(value);
  }
}

function showOutcome(error) {
  showErrors(editor, error);
  const count = fields.querySelectorAll("[data-errors] p").length;
  editor.querySelector("#mend").textContent = count ? `Mend ${count} error${count > 1 ? "s" : ""} in the form.` : "";
}

async function redraw(signal) {
  const html = await (await post("/ui/fields", source.value, signal)).text();
  fields.innerHTML = html;
  formIsStale = fields.disabled = false;
  if (focused) document.getElementById(focused)?.focus();
}

function refuseBadText() {
  const fault = commaFault(source.value, "json");
  if (fault) throw new ApiError(fault);
  try {
    JSON.parse(source.value);
  } catch (error) {
    throw new ApiError(`This is not JSON: ${error.message}`);
  }
}

function refuseBadFields() {
  const faults = [...fields.querySelectorAll("[data-syntax]:enabled")]
    .map((input) => ({ pointer: input.id, detail: commaFault(input.value, input.dataset.syntax) }))
    .filter(({ detail }) => detail);
  if (faults.length) throw new ApiError(faults[0].detail, faults);
}

async function check(signal) {
  try {
    refuseBadText();
    if (formIsStale) await redraw(signal);
    refuseBadFields();
    const report = await (await post("/experiments/validate", source.value, signal)).json();
    showOutcome(null);
    showEstimate(report);
    showDefaults(report.spec);
  } catch (error) {
    if (signal.aborted) return;
    showOutcome(error);
    showEstimate(null);
  }
  estimate.ariaBusy = "false";
}

function checkSoon(pause) {
  pending.abort();
  pending = new AbortController();
  const { signal } = pending;
  estimate.ariaBusy = "true";
  setTimeout(() => signal.aborted || check(signal), pause);
}

// Until it is redrawn, the form's paths may no longer fit the spec.
function redrawSoon(pause) {
  focused = document.activeElement.id;
  formIsStale = fields.disabled = true;
  checkSoon(pause);
}

// Buttons, and the options of the "add" menus, carry the edit that they make.
function apply({ dataset }) {
  write(JSON.parse(dataset.path), dataset.value && JSON.parse(dataset.value));
  redrawSoon(0);
}

fields.addEventListener("input", ({ target }) => {
  const { path, syntax } = target.dataset;
  if (!syntax) return apply(target.selectedOptions[0]);
  // Unclear numbers stay as they were typed, so that the spec never holds a guess.
  const read = READERS[commaFault(target.value, syntax) ? "text" : syntax];
  write(JSON.parse(path), target.value.trim() || syntax === "values" ? read(target.value) : undefined);
  if (target.id === "/kind") {
    write(["recipe"], target.value === "train" ? editor.dataset.recipe : undefined);
    write(["effort"], undefined);
  }
  if (["/kind", "/data/source"].includes(target.id) || target.id.endsWith("/fixed")) redrawSoon(0);
  else checkSoon(PAUSE_MS);
});

fields.addEventListener("click", ({ target }) => target.matches("button") && apply(target));
source.addEventListener("input", () => redrawSoon(PAUSE_MS));

run.addEventListener("click", async () => {
  run.disabled = true;
  try {
    refuseBadText();
    refuseBadFields();
    const job = await (await post("/experiments", source.value)).json();
    location.assign(`/ui/jobs/${job.id}`);
  } catch (error) {
    showOutcome(error);
    editor.querySelector("[data-errors] p").scrollIntoView({ block: "center" });
    run.disabled = false;
  }
});

// Going back restores the text as it was left, and the form must follow.
addEventListener("pageshow", () => {
  run.disabled = false;
  if (source.value === source.defaultValue) checkSoon(0);
  else redrawSoon(0);
});
