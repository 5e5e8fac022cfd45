// Choosing a model, keeping up with the server, and sending the form.

import { $, call, element, storedKey, UNREACHABLE } from "./client.js";
import { body, field } from "./form.js";
import { LEVEL, showPrediction } from "./prediction.js";
import { samples, showTraffic } from "./traffic.js";
import { forgetUpload, upload } from "./upload.js";

const POLL_MILLISECONDS = 3000;
const route = (action) => `models/${encodeURIComponent(model.name)}/${action}`;
const versions = (found) => found.map(({ name, model, version }) => `${name ?? model} ${version}`).sort().join();
const hasInterval = () => model.target.ranges?.reaches.length > 100 * LEVEL - 50;

let models = [];
let model;
let fields = [];
let latestRequest = 0;

function showCurl() {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const key = storedKey() ? ' -H "X-API-Key: $HDENET_API_KEY"' : "";
  $("curl").textContent = `curl ${quoted(new URL(route("predict"), location).href)}${key} -d ${quoted(body(fields))}`;
}

async function ask() {
  const query = new URLSearchParams(hasInterval() ? { interval: LEVEL } : {});
  const [path, options] = [route("predict"), { method: "POST", body: body(fields) }];
  try {
    let response = await call(`${path}?${query}&explain=true`, options);
    if ([413, 503].includes(response.status)) response = await call(`${path}?${query}`, options); // explanations are limited
    return await response.json();
  } catch {
    return { error: UNREACHABLE, details: [] };
  }
}

async function predict() {
  const request = ++latestRequest;
  const reply = await ask();
  if (request !== latestRequest) return;
  if (reply.version && reply.version !== model.version) {
    await loadModels(); // which predicts again, if the new version is still there
    if (request !== latestRequest) return;
  }
  const { warnings = [] } = reply.predictions?.[0] ?? {};
  const faulty = fields.filter(({ column, say }) => {
    const start = `column ${JSON.stringify(column.name)}: `;
    const warning = warnings.find((text) => text.startsWith(start));
    const detail = reply.details?.find((problem) => problem.column === column.name);
    detail ? say(detail.problem, "error") : warning ? say(warning.slice(start.length), "warning") : say();
    return detail;
  });
  $("result").hidden = Boolean(reply.error);
  $("problem").textContent = faulty.length ? "Mend the marked fields." : (reply.error ?? "");
  if (!reply.error) showPrediction(reply, model.target);
  return faulty[0];
}

function choose(chosen, { keepsValues = false } = {}) {
  const typed = new Map(keepsValues ? fields.map(({ column, input }) => [column.name, input.value]) : []);
  if (!keepsValues) forgetUpload();
  model = chosen;
  const device = model.provider.replace("ExecutionProvider", "");
  const taught = model.teaching?.shipped === "student" ? " · a student of several models" : "";
  $("about").textContent = `predicts ${model.target.name} · version ${model.version}${taught} · ${device}`;
  fields = model.columns.map((column, i) => field(column, i, model));
  for (const { column, input } of fields) input.value = typed.get(column.name) ?? input.value;
  $("fields").replaceChildren(...fields.map(({ node }) => node));
  $("result").hidden = true;
  showCurl();
  return predict();
}

async function loadModels() {
  const found = await (await call("models")).json();
  models = found.models;
  const named = (name) => models.find((each) => each.name === name);
  const chosen = named(model?.name) ?? named(found.default) ?? models[0];
  $("model").replaceChildren(...models.map((each) => element("option", { selected: each === chosen }, each.name)));
  if (chosen && (chosen.name !== model?.name || chosen.version !== model.version)) {
    await choose(chosen, { keepsValues: chosen.name === model?.name });
  }
}

async function refresh() {
  try {
    const response = await call("metrics");
    if (!response.ok) throw new Error(response.statusText);
    const text = await response.text();
    if (versions(samples(text, "hdenet_model_info")) !== versions(models)) await loadModels();
    if (model) showTraffic(text, model.name);
    $("offline").textContent = "";
  } catch {
    $("offline").textContent = UNREACHABLE;
  }
}

async function submit(event) {
  event.preventDefault();
  const faulty = await predict();
  if (faulty) faulty.input.focus();
  else if (!isInView($("top"))) $("prediction").scrollIntoView();
  return refresh();
}

function isInView(node) {
  const { top } = node.getBoundingClientRect();
  return top >= 0 && top < innerHeight - 200;
}

function score(file) {
  const done = upload(file, route("annotate"), hasInterval() && LEVEL);
  $("file").value = ""; // or choosing the same file again would be no change
  return done.then(refresh);
}

$("model").onchange = $("reset").onclick = () => choose(models[$("model").selectedIndex]).then(refresh);
$("row").oninput = showCurl;
$("row").onsubmit = submit;
$("copy").onclick = () => {
  getSelection().selectAllChildren($("curl")); // plain HTTP has no clipboard to write to
  return navigator.clipboard?.writeText($("curl").textContent) ?? document.execCommand("copy");
};
$("file").onchange = () => score($("file").files[0]);
$("drop").ondragover = (event) => (event.preventDefault(), $("drop").classList.add("over"));
$("drop").ondragleave = () => $("drop").classList.remove("over");
$("drop").ondrop = (event) => {
  event.preventDefault();
  $("drop").classList.remove("over");
  return score(event.dataTransfer.files[0]);
};
await refresh();
setInterval(() => document.hidden || refresh(), POLL_MILLISECONDS);
