// The Label page's grid, in which many guesses are confirmed at once.

import { $, api, h } from "./dom.js";

const SHOWN = 18;
const doubted = new Set();
let asked = 0;

/** `change(url, body, message)` saves, and then calls this again. */
export async function showGuesses(classes, change) {
  const [select, grid, confirm, turn] = [$("#guessed"), $("#grid"), $("#confirm"), ++asked];
  select.replaceChildren(...classes.map(({ name }) => h("option", { value: name, selected: name === select.value }, name)));
  select.onchange = () => showGuesses(classes, change);
  const label = select.value;
  confirm.onclick = null;
  grid.inert = true;
  const found = label ? await api(`/api/guesses?${new URLSearchParams({ label, count: SHOWN + doubted.size })}`) : [];
  if (turn !== asked) return;

  const images = found.filter((image) => !doubted.has(image)).slice(0, SHOWN);
  const boxes = images.map((image, at) => h("input", { type: "checkbox", checked: true, ariaLabel: `Image ${at + 1} is ${label}` }));
  const pictures = images.map((image) => h("img", { src: `/api/images/${image}/thumbnail`, alt: "" }));
  grid.replaceChildren(...boxes.map((box, at) => h("label", { className: "tile" }, pictures[at], box)));
  grid.inert = false;
  $("#grid-help").textContent = images.length
    ? "Untick any that are wrong, then confirm the rest. Confirmed guesses train the model, but never count towards its accuracy."
    : "There are no guesses for this class. Label a few more images one by one.";

  const ticked = () => images.filter((_, at) => boxes[at].checked);
  grid.onchange = () => (confirm.textContent = ticked().length ? `Confirm ${ticked().length} as ${label}` : "Show others");
  grid.onchange();
  confirm.hidden = !images.length;
  await Promise.allSettled(pictures.map((picture) => picture.decode())); // Nothing is confirmed unseen.
  if (turn === asked) confirm.onclick = (event) => {
    if (event.detail > 1) return;
    images.forEach((image, at) => boxes[at].checked || doubted.add(image));
    change("/api/confirm", { images: ticked(), label }, ({ changed }) => `Saved ${changed} as ${label}.`);
  };
}
