// The upload form: it shows how the files would be read, and turns corrections into the form's options.

import { ApiError, call, showErrors, withLabels } from "./api.js";

// A preview sends the files each time, so larger ones wait for the button.
const PREVIEW_UNASKED_BYTES = 50e6;
const SHOWN_COLUMNS = 30;
const NODE_ROLES = ["id", "label", "split", "feature", "ignored"];
const CHOICES = {
  nodes: NODE_ROLES,
  edges: ["source", "target", "edge_feature", "ignored"],
  edge_attributes: ["edge_feature", "ignored"],
  features: ["feature", "ignored"],
  arrays: [...NODE_ROLES, "edges", "source", "target", "edge_feature"],
};
const COUNTS = { nodes: "Nodes", edges: "Edges", features: "Features", classes: "Classes", splits: "Given splits" };
const TALLIES = { unlabelled_nodes: "Unlabelled nodes", isolated_nodes: "Isolated nodes", unknown_edges_dropped: "Edges dropped" };

const form = document.querySelector("#upload");
const preview = document.querySelector("#preview");
const pickers = [...form.querySelectorAll("input[type=file]")];
let pending = new AbortController();
let shownFiles = [];
let showsAllColumns = false;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const chosenFiles = () => pickers.flatMap((picker) => [...picker.files]);
const totalBytes = () => chosenFiles().reduce((sum, file) => sum + file.size, 0);

function showClearButtons() {
  for (const picker of pickers) picker.closest(".field").querySelector("button").hidden = !picker.files.length;
}

// A browser will not read a file that has changed since it was chosen, and reports that as a lost connection.
// It does the same when the server refuses a large body early.
async function send(route, signal) {
  const errors = [];
  for (const picker of pickers.filter(({ files }) => files.length)) {
    const [file] = picker.files;
    await file.stream().getReader().read().catch(() => {
      picker.value = "";
      errors.push({ pointer: `/${picker.name}`, detail: `${file.name} has changed since you chose it. Choose it again.` });
    });
  }
  showClearButtons();
  if (errors.length) throw new ApiError("", errors);
  if (totalBytes() > Number(form.dataset.maxBytes)) throw new ApiError(`The files have more bytes than ${form.dataset.limit}.`);
  return call(route, { method: "POST", body: new FormData(form), signal });
}

function roleMenu(file, column) {
  const roles = CHOICES[file.holds];
  const isFixed = !roles.includes(column.role) || file.columns.some(({ role }) => role === "value" && file.holds === "features");
  if (isFixed) return column.role;
  const options = roles.map((role) => new Option(role, role, false, role === column.role));
  const menu = element("select", { ariaLabel: `Role of ${column.name}` }, ...options);
  menu.addEventListener("change", (event) => {
    event.stopPropagation();
    assign(file, column, menu.value);
    check();
  });
  return menu;
}

// The options' own fields hold every choice, so what is uploaded is what was previewed.
function assign(file, column, role) {
  const [fields, before] = [form.elements, column.role];
  const field = (it) => fields[`${it === "edges" ? "source" : it}_column`];
  const holder = file.columns.find((other) => other.role === role);
  if (field(before)) field(before).value = ["label", "split"].includes(before) ? "none" : "";
  if (field(role)) field(role).value = column.name;
  if (role === "edges") fields.target_column.value = "";
  column.role = role;
  if (file.holds === "edges") {
    // Giving a source the role of the target swaps the two. Both are named, so that neither is guessed anew.
    if (holder && ![role, before].includes("edge_feature")) holder.role = before;
    else if (holder && field(role)) holder.role = "ignored";
    for (const end of file.columns.filter((it) => field(it.role))) field(end.role).value = end.name;
  }
  if (role === "feature" || (before === "feature" && (role === "ignored" || fields.feature_columns.value))) {
    fields.feature_columns.value = namesWithRole("feature") || "none";
  }
  if ([role, before].includes("edge_feature")) fields.edge_feature_columns.value = namesWithRole("edge_feature");
}

function namesWithRole(role) {
  const columns = shownFiles.flatMap((file) => file.columns).filter((it) => it.role === role);
  return columns.map(({ name }) => (/[",]/.test(name) ? `"${name.replaceAll('"', '""')}"` : name)).join(",");
}

function excerpt(file) {
  const columns = file.columns.filter(({ role }, at) => showsAllColumns || at < SHOWN_COLUMNS || role !== "feature");
  const row = (tag, content) => element("tr", {}, ...columns.map((column) => element(tag, {}, content(column))));
  const depth = Math.max(0, ...columns.map(({ values }) => values.length));
  const table = element(
    "table", {},
    element("thead", {}, row("th", ({ name, shape }) => (shape ? `${name} (${shape.join(" × ") || "one value"})` : name))),
    element("tbody", {}, row("td", (column) => roleMenu(file, column)), ...Array.from({ length: depth }, (_, at) => row("td", ({ values }) => values[at] ?? ""))),
  );
  const hidden = file.columns.length - columns.length;
  const more = element("button", { type: "button", className: "quiet", hidden: !hidden }, `Show ${hidden} more feature columns`);
  more.addEventListener("click", () => {
    showsAllColumns = true;
    more.closest("section").replaceWith(excerpt(file));
  });
  return element("section", {}, element("h3", {}, file.file), element("div", { className: "card table", tabIndex: 0 }, table), more);
}

function summary({ report, ...counts }) {
  const fact = (label, value) => element("div", {}, element("dt", {}, label), element("dd", {}, value.toLocaleString("en")));
  const facts = [
    ...Object.entries(COUNTS).map(([name, label]) => fact(label, counts[name])),
    ...(counts.edge_features ? [fact("Edge features", counts.edge_features)] : []),
    ...Object.entries(TALLIES).filter(([name]) => report[name]).map(([name, label]) => fact(label, report[name])),
  ];
  const classes = Object.entries(report.class_sizes).map(([name, size]) => `${name}: ${size.toLocaleString("en")}`);
  const notes = report.notes.filter((note) => !report.warnings.includes(note));
  if (classes.length) notes.unshift(`Class sizes: ${classes.slice(0, 12).join(", ")}${classes.length > 12 ? ", …" : ""}`);
  return [
    element("dl", { className: "facts" }, ...facts),
    ...report.warnings.map((warning) => element("p", { className: "notice" }, withLabels(form, warning))),
    element("ul", { className: "muted" }, ...notes.map((note) => element("li", {}, withLabels(form, note)))),
  ];
}

function show(files, ...below) {
  const focused = document.activeElement.ariaLabel;
  shownFiles = files;
  preview.replaceChildren(...files.map(excerpt), ...below);
  preview.ariaBusy = "false";
  if (focused) [...preview.querySelectorAll("select")].find((menu) => menu.ariaLabel === focused)?.focus();
}

async function check(isAsked = false) {
  pending.abort();
  pending = new AbortController();
  const { signal } = pending;
  showErrors(form, null);
  showClearButtons();
  const hasEdges = form.elements.file.files.length || form.elements.edges.files.length;
  if (!isAsked && (!hasEdges || totalBytes() > PREVIEW_UNASKED_BYTES)) return show(hasEdges ? shownFiles : []);
  preview.ariaBusy = "true";
  try {
    const answer = await send("/datasets/preview", signal);
    if (!signal.aborted) show(answer.files, ...summary(answer));
  } catch (error) {
    if (signal.aborted) return;
    show(error.problem?.files ?? []);
    showErrors(form, error);
  }
}

function forgetChoices() {
  for (const field of form.querySelectorAll("details :is(input, select)")) field.value = "";
}

form.addEventListener("change", ({ target }) => {
  if (pickers.includes(target)) {
    // Choices that were made for one file must not reach another. They hold for a corrected one.
    const [before, name] = [target.dataset.chosen, target.files[0]?.name ?? ""];
    if (before && before !== name) forgetChoices();
    target.dataset.chosen = name;
    shownFiles = [];
  }
  // Typing a name and pressing Upload must not move the button from under the pointer.
  if (target.name !== "name") check();
});
form.querySelector("#look").addEventListener("click", () => check(true));
for (const picker of pickers) {
  picker.closest(".field").querySelector("button").addEventListener("click", () => {
    picker.value = "";
    picker.dispatchEvent(new Event("change", { bubbles: true }));
  });
}
form.querySelector("#guess").addEventListener("click", () => {
  forgetChoices();
  check();
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  pending.abort();
  preview.ariaBusy = "false";
  event.submitter.disabled = true;
  try {
    const { name } = await send("/datasets");
    location.assign(`/ui/datasets/report?name=${encodeURIComponent(name)}`);
  } catch (error) {
    showErrors(form, error);
    event.submitter.disabled = false;
  }
});
// Going back restores the chosen files.
addEventListener("pageshow", () => check());
