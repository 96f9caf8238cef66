// The Explore page.

import { $, api, h, toast } from "./dom.js";
import { chance, counted, number } from "./format.js";
import { Scatter, css } from "./scatter.js";

// The first six are Okabe and Ito's colours, which differ without full colour vision.
const PALETTE = ["0072b2", "e69f00", "009e73", "cc79a7", "56b4e9", "d55e00", "7a5cd6", "d9c826", "882255", "44aa99", "117733", "999933"]
  .map((hex) => hex.match(/../g).map((part) => parseInt(part, 16)));
const [GREY, DOUBT, SURE] = [[176, 186, 194], [230, 97, 1], [33, 102, 172]];
const MOST_PREVIEWED = 12;

const places = await api("/api/map");
const rowOf = new Map(places.ids.map((image, row) => [image, row]));
const thumbnail = (row) => `/api/images/${places.ids[row]}/thumbnail`;
const map = new Scatter($("#map"), places, thumbnail, choose);
let known, colouring;

const classColour = (at) => (at < 0 ? GREY : PALETTE[at % PALETTE.length]);
const blend = (share) => DOUBT.map((from, at) => Math.round(from + (SURE[at] - from) * share));

function swatch(colour, name, count) {
  const dot = h("i", { className: "swatch" });
  dot.style.background = css(colour);
  return h("div", { className: "row" }, dot, h("span", { className: "grow" }, name), h("span", { className: "muted" }, number(count)));
}

function colourBy(choice) {
  colouring = choice;
  for (const button of document.querySelectorAll("[data-colour]")) button.ariaPressed = button.dataset.colour === choice;
  const bands = ["Under 50% sure", "50 to 70%", "70 to 90%", "90% or more"];
  const band = (confidence, row) => (known.prediction[row] < 0 ? -1 : [0.5, 0.7, 0.9].filter((edge) => confidence >= edge).length);
  const [names, kinds] = choice === "confidence" ? [bands, known.confidence.map(band)] : [known.classes, known[choice]];
  const colour = choice === "confidence" ? (at) => (at < 0 ? GREY : blend(at / 3)) : classColour;
  const counts = new Map([...names.keys(), -1].map((kind) => [kind, 0]));
  for (const kind of kinds) counts.set(kind, counts.get(kind) + 1);
  map.colours = kinds.map(colour);
  map.order = [...kinds.keys()].sort((a, b) => (kinds[a] >= 0) - (kinds[b] >= 0)); // Grey goes underneath.
  map.redraw();
  const none = choice === "label" ? "No label" : "No prediction until two classes have a label";
  $("#legend-title").textContent = choice === "label" ? "Labels" : `Predictions by ${known.by}`;
  $("#legend").replaceChildren(...[...counts].filter(([kind, count]) => kind >= 0 || count)
    .map(([kind, count]) => swatch(colour(kind), names[kind] ?? none, count)));
}

function tile(row) {
  const name = known.classes[known.label[row]] ?? "no label";
  const button = h("button", { className: "tile", title: name, ariaLabel: `Open this image (${name})`, onclick: () => choose([row]) },
    h("img", { src: thumbnail(row), alt: "" }));
  button.style.borderColor = css(map.colours[row]);
  return button;
}

function facts(row) {
  const [label, predicted] = [known.label, known.prediction].map((kinds) => known.classes[kinds[row]]);
  return `${label ? `Labelled ${label}` : "No label"}. ${predicted ? `Predicted ${predicted} (${chance(known.confidence[row])}).` : ""}`;
}

async function choose(rows) {
  const [one, hadFocus] = [rows.length === 1, $("#alike").contains(document.activeElement)];
  const open = one ? rows : rows.filter((row) => known.label[row] < 0);
  map.marked = rows;
  map.redraw();
  const about = one && (await api(`/api/images/${places.ids[rows[0]]}`));
  if (map.marked !== rows) return;
  $("#chosen").hidden = !rows.length;
  $("#picture").hidden = !one;
  if (one) $("#picture").src = thumbnail(rows[0]);
  $("#title").textContent = one ? about.name : `${counted(rows.length, "image")} selected`;
  $("#facts").textContent = one ? facts(rows[0]) : `${number(rows.length - open.length)} have a label already, and will keep it.`;
  $("#alike-title").textContent = one ? "Most alike" : open.length > MOST_PREVIEWED ? "A sample of the rest" : "";
  const sample = open.filter((_, at) => at % Math.ceil(open.length / MOST_PREVIEWED) === 0);
  $("#alike").replaceChildren(...(one ? about.neighbours.map((image) => rowOf.get(image)) : sample).map(tile));
  if (hadFocus) $("#alike button")?.focus();
  Object.assign($("#apply"), { textContent: `Label ${counted(open.length, "image")}`, disabled: !open.length });
  $("#assign").onsubmit = async (event) => {
    event.preventDefault();
    const label = $("#class").value;
    const { changed } = await api("/api/confirm", { images: open.map((row) => places.ids[row]), label });
    toast(`Saved ${counted(changed, "image")} as ${label}.`);
    await update();
    choose([]);
    $("#map").focus();
  };
}

async function update() {
  const state = await api("/api/state");
  known = await api("/api/map/colours");
  const options = state.classes.map(({ name }) => h("option", { value: name }, name));
  $("#class").replaceChildren(h("option", { value: "" }, "Choose a class"), ...options);
  $("#assign").hidden = !state.classes.length;
  $("#no-classes").hidden = state.classes.length > 0;
  $("#undo").hidden = !state.can_undo;
  colourBy(colouring ?? (known.prediction[0] < 0 ? "label" : "prediction"));
}

await update();
$("#waiting").hidden = true;
for (const button of document.querySelectorAll("[data-colour]")) button.onclick = () => colourBy(button.dataset.colour);
$("#in").onclick = () => map.zoom(1.5);
$("#out").onclick = () => map.zoom(1 / 1.5);
$("#whole").onclick = () => map.reset();
$("#lasso").onclick = () => ($("#lasso").ariaPressed = map.lasso = !map.lasso);
$("#close").onclick = () => choose([]);
$("#thumbnails").onchange = ({ target }) => {
  map.thumbnails = target.checked;
  map.redraw();
};
$("#undo").onclick = async () => {
  toast(`Undone for ${counted((await api("/api/undo", {})).changed, "image")}.`);
  await update();
  choose([]);
};
addEventListener("keydown", (event) => event.key === "Escape" && choose([]));
