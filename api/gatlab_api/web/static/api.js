// Calls to the service's own API. The sign-in cookie goes along by itself.

export class ApiError extends Error {
  constructor(message, errors = [], problem = {}) {
    super(message);
    Object.assign(this, { errors, problem });
  }
}

// The server could not be reached or is restarting, so the same call may succeed later.
export class Outage extends ApiError {}

export async function call(url, options = {}) {
  let response, body;
  try {
    response = await fetch(url, options);
    body = await response.text();
  } catch (error) {
    throw error.name === "AbortError" ? error : new Outage("The server is not answering.");
  }
  const answer = body && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(body) : body;
  if (response.ok) return answer;
  if (response.status === 401) throw new Outage("You are signed out. Sign in again in another tab, then retry.");
  const Kind = response.status > 500 ? Outage : ApiError;
  throw new Kind(answer.detail ?? `The server answered ${response.status}.`, answer.errors, answer);
}

export function post(url, json, signal, headers = {}) {
  return call(url, { method: "POST", headers: { "Content-Type": "application/json", ...headers }, body: json, signal });
}

export const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

const requestKeys = new Map();
addEventListener("pageshow", () => requestKeys.clear());

// However often this page sends the same request, even after a lost answer, it makes one job.
export function postOnce(url, json = "") {
  if (!requestKeys.has(url + json)) requestKeys.set(url + json, randomId());
  return post(url, json, undefined, { "Idempotency-Key": requestKeys.get(url + json) });
}

// The API's messages name its options, and a form has labels for them. Quoted text is the user's own.
export function withLabels(root, text) {
  return text.replace(/(?<!\w)'[^']*'|`(\w+)`|(?<![\w.])([a-z]+(?:_[a-z]+)+)(?!\w|\.\w)/g, (match, marked, bare) => {
    const label = root.elements?.namedItem(marked ?? bare ?? "")?.labels?.[0];
    return label ? `“${label.dataset.short ?? label.textContent.trim()}”` : (marked ?? match);
  });
}

// Puts each error in the slot whose data-errors is the longest prefix of its pointer. The slot "" takes the rest.
export function showErrors(root, error) {
  const slots = [...root.querySelectorAll("[data-errors]")];
  for (const slot of slots) slot.replaceChildren();
  for (const input of root.querySelectorAll("[aria-invalid]")) input.removeAttribute("aria-invalid");
  if (!error) return;
  slots.sort((a, b) => b.dataset.errors.length - a.dataset.errors.length);
  for (const { pointer, detail } of error.errors?.length ? error.errors : [{ pointer: "", detail: error.message }]) {
    const slot = slots.find(({ dataset }) => `${pointer}/`.startsWith(`${dataset.errors}/`));
    const steps = pointer.slice(slot.dataset.errors.length).split("/").slice(1);
    const place = steps.map((step) => (/^\d+$/.test(step) ? `item ${Number(step) + 1}` : step)).join(", ");
    const line = document.createElement("p");
    line.textContent = withLabels(root, place ? `${place}: ${detail}` : detail);
    slot.append(line);
    slot.closest("details")?.setAttribute("open", "");
    slot.closest(".field")?.querySelector("input, select, textarea").setAttribute("aria-invalid", "true");
  }
}
