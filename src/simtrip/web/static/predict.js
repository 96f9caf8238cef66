// The Predict page.

import { $, api, h, isShortcut } from "./dom.js";
import { chance, counted } from "./format.js";

const MOST_BARS = 4;
const mostMegabytes = Number($("#files").dataset.mostMegabytes);
const waiting = [];
let [tables, working] = [[], false];

function bar([name, share]) {
  return h("li", {}, h("span", { title: name }, name), h("progress", { value: share, ariaLabel: name }), h("b", {}, chance(share)));
}

function card({ path, label, confidence, probabilities, unfamiliar, error, picture, heatmap }) {
  const name = h("p", { className: "muted name", title: path }, path);
  if (error) return h("article", { className: "card result" }, name, h("p", { className: "notice error" }, `Not classified: ${error}`));
  const bars = Object.entries(probabilities).sort((a, b) => b[1] - a[1]).map(bar);
  const rest = bars.splice(MOST_BARS);
  return h("article", { className: `card result ${unfamiliar ? "unfamiliar" : ""}` },
    h("figure", {}, h("img", { src: picture, alt: path }), h("img", { src: heatmap, className: "heat", alt: `Heat map for ${label}` })),
    name,
    unfamiliar && h("p", { className: "notice warning" }, h("b", {}, "Unfamiliar image. "),
      "It is unlike those that the model learned from, so do not rely on this answer."),
    h("div", { className: "row answer" }, h("h3", { className: "grow" }, label), h("b", {}, chance(confidence))),
    h("ul", { className: "bars" }, bars),
    rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more`), h("ul", { className: "bars" }, rest)));
}

function summarise() {
  const [all, odd, failed] = [".result", ".unfamiliar", ".result .error"].map((kind) => document.querySelectorAll(kind).length);
  const parts = [counted(all, "image"), odd && `${odd} unfamiliar`, failed && `${failed} not classified`, working && "working…"];
  $("#summary").textContent = parts.filter(Boolean).join(" · ");
  $("#tools").hidden = !all && !working;
  $("#heat-key").hidden = $("#tools").hidden || !$("#heat").checked;
  $("#download").disabled = working || !tables.length;
  $("#clear").disabled = working;
  $("#results").classList.toggle("plain", !$("#heat").checked);
}

async function classify(file) {
  // The form around a file takes a little room too.
  if (file.size > mostMegabytes * 2 ** 20 - 2000) throw new Error(`it is past the limit of ${mostMegabytes} MB. Save a smaller copy.`);
  const form = new FormData();
  form.append("files", file);
  const { predictions, csv } = await api("/api/explain", form);
  tables.push(csv);
  return predictions[0];
}

async function add(files) {
  waiting.push(...files);
  if (working) return;
  working = true;
  const older = $("#results").firstChild;
  while (waiting.length) {
    summarise();
    const file = waiting.shift();
    const result = await classify(file).catch((error) => ({ path: file.name, error: error.message }));
    $("#results").insertBefore(card(result), older);
  }
  working = false;
  summarise();
}

$("#choose").onclick = () => $("#files").click();
$("#files").onchange = ({ target }) => {
  add(target.files);
  target.value = "";
};
$("#heat").onchange = summarise;
$("#clear").onclick = () => {
  tables = [];
  $("#results").replaceChildren();
  summarise();
  $("#choose").focus();
};
$("#download").onclick = () => {
  // A header is repeated only where a newly trained model has other classes.
  const header = (table) => table?.slice(0, table.indexOf("\n") + 1);
  const parts = tables.map((table, at) => (header(table) === header(tables[at - 1]) ? table.slice(header(table).length) : table));
  h("a", { href: URL.createObjectURL(new Blob(["\ufeff", ...parts], { type: "text/csv" })), download: "predictions.csv" }).click();
};
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    $("#drop").classList.toggle("over", type === "dragover");
    if (type === "drop") add(event.dataTransfer.files);
  });
}
addEventListener("keydown", (event) => isShortcut(event) && event.key.toLowerCase() === "h" && $("#heat").click());
