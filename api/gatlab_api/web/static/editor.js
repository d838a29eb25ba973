// The spec editor. The JSON text is the truth; the form, which the server draws, is a view of it.

import { ApiError, Outage, post, postOnce, randomId, showErrors } from "./api.js";
import { addModel, changeKind, followRename, removeModel, switchAxis, write } from "./edits.js";
import { commaFault } from "./numbers.js";

const editor = document.querySelector("#editor");
const [source, fields, estimate, run] = ["#spec", "#fields", "#estimate", "#run"].map((id) => editor.querySelector(id));
const PAUSE_MS = 250;
const RETRY_MS = 1500;
const REDRAW_MS = 10000;
// The parts of the form that no longer fit the spec. They are locked until they are redrawn.
const stale = new Set();
let pending = new AbortController();
let focused = "";
let resolved = null;
let beforeTyping = null;

// A draft belongs to one entry of the tab's history, so it outlives a reload, and a preset still opens fresh.
if (!history.state?.draft) history.replaceState({ draft: `draft-${randomId()}` }, "");
const { draft } = history.state;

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

function edit(change) {
  const spec = JSON.parse(source.value);
  change(spec);
  source.value = JSON.stringify(spec, null, 2);
}

function duration(seconds) {
  if (seconds < 1) return "under 1 s";
  if (seconds < 90) return `about ${Math.round(seconds)} s`;
  return seconds < 5400 ? `about ${Math.round(seconds / 60)} min` : `about ${(seconds / 3600).toFixed(1)} h`;
}

function reused({ reused, trials, reused_runs, runs }) {
  const [part, whole, unit] = reused_runs * trials === reused * runs ? [reused, trials, "trials"] : [reused_runs, runs, "runs"];
  return part ? `${part.toLocaleString("en")} of ${whole.toLocaleString("en")} ${unit}` : "nothing";
}

function showEstimate(report) {
  const megabytes = report && report.estimated_memory_bytes / 1e6;
  const facts = report && {
    points: report.points.toLocaleString("en"),
    trials: report.trials.toLocaleString("en"),
    reused: reused(report),
    time: duration(report.estimated_seconds),
    memory: megabytes < 1000 ? `${Math.ceil(megabytes)} MB` : `${(megabytes / 1000).toFixed(1)} GB`,
  };
  for (const cell of estimate.querySelectorAll("[data-fact]")) cell.textContent = facts?.[cell.dataset.fact] ?? "–";
  const notice = (textContent) => Object.assign(document.createElement("p"), { className: "notice", textContent });
  editor.querySelector("#remarks").replaceChildren(...(report?.notes ?? []).map(notice));
}

// Empty fields show the defaults that the server filled in.
function showDefaults() {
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
  const html = await post("/ui/fields", source.value, AbortSignal.any([signal, AbortSignal.timeout(REDRAW_MS)]));
  const fresh = new DOMParser().parseFromString(html, "text/html");
  for (const part of stale) {
    part.replaceChildren(...(part === fields ? fresh.body : fresh.getElementById(part.id)).childNodes);
    part.disabled = false;
  }
  if (stale.has(fields)) document.getElementById(focused)?.focus();
  stale.clear();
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
    if (stale.size) await redraw(signal);
    refuseBadFields();
    const report = await post("/experiments/validate", source.value, signal);
    resolved = report.spec;
    showOutcome(null);
    showEstimate(report);
    showDefaults();
  } catch (error) {
    if (signal.aborted) return;
    showOutcome(error);
    showEstimate(null);
    if (error instanceof Outage) setTimeout(() => signal.aborted || check(signal), RETRY_MS);
  }
  estimate.ariaBusy = "false";
}

function checkSoon(pause) {
  pending.abort();
  pending = new AbortController();
  const { signal } = pending;
  sessionStorage.setItem(draft, source.value);
  resolved = null;
  estimate.ariaBusy = "true";
  setTimeout(() => signal.aborted || check(signal), pause);
}

function redrawSoon(pause, part = fields) {
  if (part === fields) {
    if (!stale.has(fields)) focused = document.activeElement.id;
    stale.clear();
  }
  stale.add(part);
  part.disabled = true;
  checkSoon(pause);
}

// Buttons, and the options of the "add" menus, carry the edit that they make.
function apply({ dataset }) {
  const path = JSON.parse(dataset.path);
  edit((spec) => {
    if (dataset.model) addModel(spec, dataset.model);
    else if (path[0] === "models") removeModel(spec, path[1]);
    else if (dataset.switch) switchAxis(spec[path[0]], path[1], resolved?.[path[0]][path[1]], dataset.switch === "whole");
    else write(spec, path, dataset.value && JSON.parse(dataset.value));
  });
  redrawSoon(0);
}

fields.addEventListener("input", ({ target }) => {
  const { syntax } = target.dataset;
  if (!syntax) return apply(target.selectedOptions[0]);
  const path = JSON.parse(target.dataset.path);
  const isRename = path[0] === "models" && path[2] === "name";
  // Unclear numbers stay as they were typed, so that the spec never holds a guess.
  const read = READERS[commaFault(target.value, syntax) ? "text" : syntax];
  beforeTyping ??= JSON.parse(source.value);
  edit((spec) => {
    write(spec, path, target.value.trim() || syntax === "values" ? read(target.value) : undefined);
    if (target.id === "/kind") changeKind(spec, JSON.parse(editor.dataset.foreign)[spec.kind ?? "ansatz"] ?? [], editor.dataset.recipe);
    if (!isRename) return;
    followRename(spec, beforeTyping, path[1]);
    document.getElementById("/baseline").value = spec.baseline ?? "";
  });
  if (["/kind", "/data/source"].includes(target.id) || target.id.endsWith("/fixed")) redrawSoon(0);
  else if (isRename) redrawSoon(PAUSE_MS, fields.querySelector("#axes"));
  else checkSoon(PAUSE_MS);
});

fields.addEventListener("focusin", () => (beforeTyping = null));
fields.addEventListener("click", ({ target }) => target.matches("button") && apply(target));
source.addEventListener("input", () => redrawSoon(PAUSE_MS));

run.addEventListener("click", async () => {
  run.disabled = true;
  try {
    refuseBadText();
    refuseBadFields();
    const job = await postOnce("/experiments", source.value);
    location.assign(`/ui/jobs/${job.id}`);
  } catch (error) {
    showOutcome(error);
    editor.querySelector("[data-errors] p").scrollIntoView({ block: "center" });
    run.disabled = false;
  }
});

// After a reload or the Back button, the form must follow the text as it was left.
addEventListener("pageshow", () => {
  run.disabled = false;
  source.value = sessionStorage.getItem(draft) ?? source.defaultValue;
  if (source.value === source.defaultValue) checkSoon(0);
  else redrawSoon(0);
  document.getElementById(location.hash.slice(1))?.focus();
});
