// The Label page's full fit: its progress, and then its report.

import { $, api, toast } from "./dom.js";

let poll, reported, before;

function words({ status, lines, seconds, run }) {
  const last = lines.at(-1);
  if (status === "running") return [`Training, ${Math.floor(seconds / 60)} min ${seconds % 60} s so far`, last ?? "Starting…"];
  if (status === "failed") return ["Training failed", last ?? "It ended with no message, perhaps for lack of memory."];
  if (status === "stopped") return ["Training was stopped", "It will go on from its last checkpoint."];
  if (run) return ["Your model is ready", `It is saved in ${run}`];
  return ["Train the full model", "It learns from the unlabelled images too. That takes some minutes, and you can go on labelling."];
}

function show(fit) {
  const running = fit.status === "running";
  [$("#fit-title").textContent, $("#fit-line").textContent] = words(fit);
  $("#fit-line").className = fit.status === "failed" ? "notice error" : "muted";
  $("#fit-log").textContent = fit.lines.join("\n");
  $("#fit-details").hidden = !fit.lines.length;
  $("#stop").hidden = $("#fit-progress").hidden = !running;
  Object.assign($("#start"), { hidden: running, className: fit.run ? "" : "primary", textContent: fit.run ? "Train again" : "Train the model" });
  if (fit.progress) $("#fit-progress").value = fit.progress;
  else $("#fit-progress").removeAttribute("value");

  $("#use").hidden = $("#report").hidden = $("#report-link").hidden = running || !fit.run;
  if (fit.run && fit.run !== reported) $("#report").src = "/api/fit/report";
  if (before === "running" && !running) toast(words(fit)[0]);
  [reported, before] = [fit.run, fit.status];
  clearTimeout(poll);
  if (running) poll = setTimeout(watchTraining, 1000);
}

export async function watchTraining() {
  show(await api("/api/fit"));
}

$("#start").onclick = async () => show(await api("/api/fit", {}));
$("#stop").onclick = async () => show(await api("/api/fit/stop", {}));
