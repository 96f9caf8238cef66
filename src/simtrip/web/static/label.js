// The Label page: the classes, the estimate, and labelling one by one.

import { $, api, h, isShortcut, toast } from "./dom.js";
import { counted, number, percent } from "./format.js";
import { showGuesses } from "./guesses.js";
import { watchTraining } from "./training.js";
import { Viewer } from "./viewer.js";

const KEYS = "123456789abcdefghijklmnopqtvwxyz"; // R rotates, S skips and U undoes.
const viewer = new Viewer($("#viewer"));
const pixels = (image) => `/api/images/${image}/pixels`;
let state, step, poll, listed;
let [busy, editing, changes] = [false, false, 0];

/** Sends one change at a time, and shows its result only once the server has saved it. */
async function change(url, body, message) {
  if (busy) return;
  busy = true;
  changes++;
  try {
    show(await api(url, body));
  } finally {
    busy = false;
  }
  if (message) $("#last").textContent = message(state);
  if (step === "grid") showGuesses(state.classes, change);
}

function answer(label) {
  const [image] = state.next;
  // An image that failed to load can be skipped, but never labelled unseen.
  if (step !== "one" || !image || (label !== null && !viewer.image)) return;
  change("/api/label", { image, label }, () => (label === null ? "Skipped." : `Saved as ${label}.`));
}

function classButton({ name }, at) {
  return h("button", { onclick: () => answer(name), disabled: step !== "one" },
    KEYS[at] && h("kbd", {}, KEYS[at].toUpperCase()), h("span", { className: "grow" }, name), h("span", { className: "muted tally" }));
}

function classEditor({ name, count }) {
  const rename = ({ target }) => change("/api/classes", { old: name, new: target.value }).catch((error) => {
    target.value = name;
    toast(error.message, "error");
  });
  return h("div", { className: "row editor" },
    h("input", { type: "text", className: "grow", value: name, ariaLabel: `Rename ${name}`, onchange: rename }),
    h("button", { disabled: count > 0, ariaLabel: `Remove ${name}`, onclick: () => change("/api/classes", { old: name }) }, "Remove"));
}

function showClasses() {
  const { classes } = state;
  const listing = JSON.stringify([editing, step, classes.map((each) => each.name)]);
  // Built again only when it differs, which keeps the focus where it is.
  if (listing !== listed) $("#classes").replaceChildren(...classes.map(editing ? classEditor : classButton));
  listed = listing;
  document.querySelectorAll(".tally").forEach((tally, at) => (tally.textContent = number(classes[at].count)));
  $("#question").textContent = step === "one" && classes.length && !editing ? "Which class is this?" : "Classes";
  $("#first").hidden = classes.length > 1;
  Object.assign($("#edit"), { hidden: !classes.length, textContent: editing ? "Done" : "Edit" });
}

function estimateParts({ estimate, unit }) {
  if (!estimate) return [h("p", { className: "muted" }, "It appears after about 20 labels. Every third image is drawn at random, to test the classifier.")];
  const [low, high] = estimate.accuracy_interval;
  const range = h("i");
  Object.assign(range.style, { left: percent(low), right: percent(1 - high) });
  return [
    h("p", {}, h("span", { className: "figure" }, percent(estimate.accuracy)), ` likely ${percent(low)} to ${percent(high)}`),
    h("div", { className: "interval", title: "The 95% interval" }, range),
    h("p", { className: "muted" }, `A quick classifier on ${counted(estimate.count, "held-out label")}, `,
      unit ? `split by ${unit}.` : "taking each as a separate patient."),
  ];
}

function show(latest) {
  state = latest;
  const [image, following] = state.next;
  if (!image) viewer.clear();
  else if (viewer.url !== pixels(image)) viewer.show(pixels(image)).then(() => following && viewer.preload(pixels(following)));
  $("#viewer").hidden = $("#skip").disabled = !image;
  $("#done").hidden = Boolean(image);
  $("#unskip").hidden = !state.skipped;
  $("#undo").disabled = !state.can_undo;
  $("#count").textContent = `${number(state.labelled)} of ${number(state.images)} labelled`;
  $("#estimate").replaceChildren(...estimateParts(state));
  $("#notes").replaceChildren(...state.notes.map((note) => h("p", { className: "notice warning" }, note)));
  showClasses();
  clearTimeout(poll);
  if (state.refitting) poll = setTimeout(refresh, 300);
}

async function refresh() {
  const before = changes;
  const latest = await api("/api/state");
  // Only the user's own action changes the image on the screen.
  if (before === changes) show({ ...latest, next: state.next });
}

function showStep() {
  step = ["grid", "train"].find((name) => location.hash === `#${name}`) ?? "one";
  for (const part of document.querySelectorAll("[data-in]")) part.hidden = part.dataset.in !== step;
  for (const button of document.querySelectorAll("[data-step]")) button.ariaPressed = button.dataset.step === step;
  show(state);
  if (step === "grid") showGuesses(state.classes, change);
  if (step === "train") watchTraining();
}

state = await api("/api/state");
showStep();
if (!state.classes.length) $("#name").focus({ preventScroll: true });

addEventListener("hashchange", showStep);
for (const button of document.querySelectorAll("[data-step]")) button.onclick = () => (location.hash = button.dataset.step);
$("#skip").onclick = () => answer(null);
$("#undo").onclick = () => change("/api/undo", {}, ({ changed }) => `Undone for ${counted(changed, "image")}.`);
$("#unskip").onclick = () => change("/api/skipped", {});
$("#edit").onclick = () => {
  editing = !editing;
  showClasses();
};
$("#add").onsubmit = async (event) => {
  event.preventDefault();
  const name = $("#name").value;
  event.target.reset();
  changes++;
  show(await api("/api/classes", { new: name }));
  // With two classes labelling can begin, and the keys must not go on typing into the box.
  if (state.classes.length > 1 && !$("#name").value) $("#add button").focus();
};
addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.activeElement.blur();
  if (!isShortcut(event) || event.repeat || event.key.length > 1) return;
  const key = event.key.toLowerCase();
  const chosen = state.classes[KEYS.indexOf(key)];
  if (chosen) answer(chosen.name);
  else if (key === "s") answer(null);
  else if (key === "u") $("#undo").click();
});
