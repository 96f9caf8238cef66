// The reader's page. The server owns the order, the answers and the clock; this only shows them.

import { $, api, h, isShortcut } from "./dom.js";
import { Viewer } from "./viewer.js";

const base = location.pathname;
const viewer = new Viewer($("#viewer"));
let state, deadline, chosen, reference, sending;

const press = (buttons, pressed) => buttons.forEach((button, at) => (button.ariaPressed = at === pressed));
const caseUrl = (position) => `${base}/case/${position}`;
const caseOnScreen = () => state.stage === "reading" && $("#viewer").dataset.shown === caseUrl(state.position);

function choose(number) {
  chosen = number;
  press(choices, chosen);
  $("#confirm").disabled = chosen === undefined;
}

/** A reference image, or with no number the case that is due. */
async function show(number) {
  reference = number;
  press(tiles, reference);
  const reading = state.stage === "reading";
  $("#question").hidden = !reading || reference !== undefined;
  $("#back").hidden = !reading || reference === undefined;
  if (reference !== undefined) {
    $("#title").textContent = `Reference: ${state.references[reference]}`;
    await viewer.show(`${base}/reference/${reference}`);
  } else if (reading) {
    $("#title").textContent = `Image ${state.position + 1} of ${state.total}`;
    await viewer.show(caseUrl(state.position));
    if (state.position + 1 < state.total) viewer.preload(caseUrl(state.position + 1));
  }
}

function update(next) {
  state = next;
  deadline = Date.now() + 1000 * state.seconds_left;
  const over = !["waiting", "reading"].includes(state.stage);
  $("#work").hidden = $("#clock").hidden = over;
  $("#end").hidden = !over;
  $("#intro").hidden = state.stage !== "waiting";
  $("#references").open = state.stage === "waiting";
  $("#ending").textContent = state.stage === "finished" ? "Thank you, that was the last image" : "Time is up";
  $("#saved").textContent = `Your answers are saved: ${state.position} of ${state.total}. You can close this page.`;
  Object.assign($("#progress"), { max: state.total, value: state.position });
  choose(undefined);
  showClock();
  if (over) viewer.clear();
  else show(state.stage === "waiting" && tiles.length ? state.references.indexOf(illustrated[0]) : undefined);
}

function showClock() {
  const left = Math.max(0, Math.ceil(state.stage === "reading" ? (deadline - Date.now()) / 1000 : state.seconds_left));
  $("#clock").textContent = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
  $("#clock").classList.toggle("warning", left < 60);
  return left;
}

async function send(action, body) {
  if (sending) return;
  sending = true;
  try {
    update(await api(`${base}/${action}`, body));
  } catch (error) {
    // Another window, or an answer whose reply was lost, may have moved the reading on.
    const now = await api(`${base}/state`);
    if (now.position !== state.position || now.stage !== state.stage) update(now);
    throw error;
  } finally {
    sending = false;
  }
}

function confirm() {
  if (chosen !== undefined && caseOnScreen()) send("answer", { position: state.position, label: state.classes[chosen] });
}

const first = await api(`${base}/state`);
const illustrated = first.classes.filter((name) => first.references.includes(name));
const choices = first.classes.map((name, at) =>
  h("button", { onclick: () => (choose(at), $("#confirm").focus()) }, at < 9 && h("kbd", {}, String(at + 1)), name));
const tiles = first.references.map((name, at) =>
  h("button", { onclick: () => (show(at), $("#title").scrollIntoView({ block: "nearest" })) },
    h("img", { src: `${base}/thumbnail/${at}`, alt: `Reference: ${name}`, loading: "lazy" })));

$("#reader").textContent = first.reader;
$("#title").textContent = "Before you start";
$("#terms").textContent = `You will class ${first.total} images within ${+(first.seconds_left / 60).toFixed(1)} minutes.`;
$("#choices").append(...choices);
$("#references").hidden = !tiles.length;
for (const name of illustrated) {
  $("#gallery").append(h("h3", {}, name), h("div", { className: "tiles" }, tiles.filter((_, at) => first.references[at] === name)));
}
$("#start").onclick = () => send("start", {});
$("#confirm").onclick = confirm;
$("#back").onclick = () => show(undefined);
addEventListener("keydown", (event) => {
  if (!isShortcut(event) || event.repeat || !caseOnScreen()) return;
  if (/^[1-9]$/.test(event.key)) choices[event.key - 1]?.click();
  else if (event.key === "Enter" && !event.target.matches("button, summary")) confirm();
});
setInterval(() => state.stage === "reading" && !showClock() && send("state"), 500);
update(first);
