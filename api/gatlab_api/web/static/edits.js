// Changes to a spec that touch more than one of its fields.

const MOST_LISTED = 200;
const setAside = new Map();
const lastSwitches = new Map();

// Sets the value at a path, or removes it if the value is undefined, with any section that this leaves empty.
export function write(parent, [step, ...rest], value) {
  if (rest.length) {
    // A model may be written as just its type.
    if (typeof parent[step] === "string") parent[step] = { type: parent[step] };
    const child = (parent[step] ??= typeof rest[0] === "number" ? [] : {});
    write(child, rest, value);
    if (["models", "training", "threshold"].includes(step) && !Object.keys(child).length) delete parent[step];
  } else if (value !== undefined) parent[step] = value;
  else if (Array.isArray(parent)) parent.splice(step, 1);
  else delete parent[step];
}

// The fields that the new kind does not take come back if a later kind does.
export function changeKind(spec, foreign, recipe) {
  for (const name of foreign.filter((it) => it in spec)) {
    setAside.set(name, spec[name]);
    delete spec[name];
  }
  for (const [name, value] of [...setAside].filter(([it]) => !foreign.includes(it))) {
    spec[name] ??= value;
    setAside.delete(name);
  }
  if (spec.kind === "train") spec.recipe ??= recipe;
}

export const nameOf = (model) => (typeof model === "string" ? model : (model?.name ?? model?.type));

export function addModel(spec, type) {
  const models = Array.isArray(spec.models) ? spec.models : (spec.models = []);
  let name = type;
  for (let count = 2; models.some((it) => nameOf(it) === name); count++) name = `${type}_${count}`;
  models.push(name === type ? type : { type, name });
}

export function removeModel(spec, index) {
  const name = nameOf(spec.models[index]);
  write(spec, ["models", index], undefined);
  if (spec.models?.some((it) => nameOf(it) === name)) return;
  if (spec.baseline === name) delete spec.baseline;
  for (const axes of [spec.sweep, spec.tune]) {
    for (const path of Object.keys(axes ?? {}).filter((it) => it.startsWith(`models.${name}.`))) delete axes[path];
  }
}

// `before` is the spec from before the first keystroke, since a half-typed name may be another model's.
export function followRename(spec, before, index) {
  const [from, to] = [before, spec].map(({ models }) => nameOf(models[index]));
  if (before.models.filter((it) => nameOf(it) === from).length > 1) return;
  if (before.baseline === from) spec.baseline = to;
  const moved = (path) => (path.startsWith(`models.${from}.`) ? `models.${to}${path.slice(7 + from.length)}` : path);
  for (const group of ["sweep", "tune"].filter((it) => before[it])) {
    spec[group] = Object.fromEntries(Object.entries(before[group]).map(([path, axis]) => [moved(path), axis]));
  }
}

// Turns a list into a range or a range into a list. Switching back with nothing changed restores the first.
// `resolved` is the same axis with numbers for its formulas, if the spec is valid.
export function switchAxis(axes, path, resolved, isWhole) {
  const [given, last] = [axes[path], lastSwitches.get(path)];
  const isRange = given && typeof given === "object" && !Array.isArray(given);
  if (last?.made === JSON.stringify(given)) axes[path] = last.given;
  else axes[path] = isRange ? listOf(resolved ?? given, isWhole) : rangeOf(Array.isArray(given) ? given : []);
  lastSwitches.set(path, { given, made: JSON.stringify(axes[path]) });
}

function rangeOf(values) {
  if (!values.length) return { steps: 10 };
  const range = { start: values[0], stop: values.at(-1), steps: values.length };
  const ratios = values.slice(1).map((value, at) => value / values[at]);
  const isLog = ratios.length > 1 && values[0] > 0 && ratios.every((it) => Math.abs(it / ratios[0] - 1) < 1e-3);
  return isLog ? { ...range, scale: "log" } : range;
}

function listOf({ start, stop, steps, scale }, isWhole) {
  if (![start, stop, steps].every(Number.isFinite) || steps < 2 || steps > MOST_LISTED || (scale === "log" && start * stop <= 0)) {
    return [start, stop].filter((it) => it !== undefined);
  }
  return Array.from({ length: steps }, (_, at) => {
    const share = at / (steps - 1);
    const value = scale === "log" ? start * (stop / start) ** share : start + (stop - start) * share;
    // These are the digits of the range's own points, so the list reuses the trials of the range.
    return isWhole ? Math.round(value) : share === 0 ? start : share === 1 ? stop : Number(value.toPrecision(15));
  });
}
