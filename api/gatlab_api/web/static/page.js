// What every page shares: parts that keep themselves fresh, and forms that call the API.

import { call, postOnce, showErrors } from "./api.js";

const REFRESH_MS = 1000;
const WIDE_FIGURE_PX = 900;

// Resolves once the new picture is in place. The old one stays until then, so nothing flickers.
async function replacePicture(image, source) {
  const next = image.cloneNode();
  next.loading = "eager";
  next.src = source;
  await next.decode().then(() => image.replaceWith(next), () => {});
}

// A figure three or more panels wide gets a row to itself.
const widen = (image) => image.closest("figure")?.classList.toggle("wide", image.naturalWidth > WIDE_FIGURE_PX);
document.addEventListener("load", ({ target }) => widen(target), true);
for (const image of document.images) widen(image);

// A picture that fails to load says nothing of why.
function explain(image) {
  const slot = image.closest("figure")?.querySelector(".errors");
  const show = ({ message }) => slot.replaceChildren(Object.assign(document.createElement("p"), { textContent: message }));
  if (slot) call(image.src).catch(show);
}
document.addEventListener("error", ({ target }) => explain(target), true);
[...document.images].filter((image) => image.complete && !image.naturalWidth).forEach(explain);

// The second click of a double click would land on whatever button has taken the first one's place.
document.addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);

const isInView = (element) => {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight && !element.closest("details:not([open])");
};

let wantedPictures = new Map();
let loadingPictures = false;

// The server draws one figure at a time, so ask for one at a time, and only for those in view.
async function refreshPictures() {
  if (loadingPictures) return;
  loadingPictures = true;
  for (const id of [...wantedPictures.keys()]) {
    const [image, source] = [document.getElementById(id), wantedPictures.get(id)];
    if (image && image.getAttribute("src") !== source && isInView(image)) await replacePicture(image, source);
  }
  loadingPictures = false;
}

function adopt(fresh) {
  const pictureIds = (part) => [...part.querySelectorAll("img")].map((image) => image.id).join();
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (!next) continue;
    const samePictures = pictureIds(part) && pictureIds(part) === pictureIds(next);
    if (!samePictures && next.innerHTML !== part.innerHTML) part.innerHTML = next.innerHTML;
  }
  wantedPictures = new Map([...fresh.images].map((image) => [image.id, image.getAttribute("src")]));
  document.title = fresh.title;
  document.body.toggleAttribute("data-changing", fresh.body.hasAttribute("data-changing"));
}

async function refresh() {
  const response = await fetch(location.href).catch(() => null);
  // Signed out, or the job was deleted: the server's own page says so.
  if (response?.redirected || response?.status === 404) return location.reload();
  const html = response?.ok && (await response.text().catch(() => null));
  document.querySelector("#offline").hidden = Boolean(html);
  if (html) adopt(new DOMParser().parseFromString(html, "text/html"));
}

async function keepFresh() {
  try {
    if (!document.hidden && document.body.hasAttribute("data-changing")) await refresh();
    refreshPictures();
  } finally {
    setTimeout(keepFresh, REFRESH_MS);
  }
}
setTimeout(keepFresh, REFRESH_MS);

// <form data-call="METHOD" action="API route" data-then="page"> where the page may name fields of the answer: {id}.
// It sends its data-json, if it has that, with the numbers in the form's own fields.
document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  const { call: method, confirm: question, json, then: page } = form.dataset;
  if (!method) return;
  event.preventDefault();
  if (question && !confirm(question)) return;
  button.disabled = true;
  try {
    const route = form.getAttribute("action");
    const numbers = Object.fromEntries([...new FormData(form)].map(([name, text]) => [name, Number(text)]));
    const body = json && JSON.stringify({ ...JSON.parse(json), ...numbers });
    const answer = await (method === "POST" ? postOnce(route, body) : call(route, { method }));
    location.assign(page.replace(/{(\w+)}/, (_, field) => encodeURIComponent(answer[field])));
  } catch (error) {
    showErrors(document, error);
    button.disabled = false;
  }
});

// The Back button may bring a page back just as it was left.
addEventListener("pageshow", () => {
  for (const button of document.querySelectorAll("form button:disabled")) button.disabled = false;
});

// This event comes after every script of the page has run.
addEventListener("DOMContentLoaded", () => document.documentElement.classList.add("scripted"));
