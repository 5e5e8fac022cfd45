import { drawBars, short } from "./bars.js";
import { call, element, storedKey } from "./client.js";
import { showTraffic } from "./traffic.js";

const MOST_BARS = 12;
const MOST_OPTIONS = 60;
const $ = (id) => document.getElementById(id);
const route = () => `models/${encodeURIComponent(model.name)}/predict`;

let model;
let fields = [];
let latestRequest = 0;

function field(column, i) {
  const id = `field-${i}`;
  const options = (column.categories ?? []).map((name) => element("option", { value: name }, name));
  const parts = [element("label", { htmlFor: id }, column.name)];
  let input = element("input", { id, autocomplete: "off" });
  if (column.kind === "category" && options.length <= MOST_OPTIONS) {
    input = element("select", { id }, ...options, element("option", { value: "" }, "(missing)"));
  } else if (column.kind === "category") {
    input.setAttribute("list", `${id}-list`);
    parts.push(element("datalist", { id: `${id}-list` }, ...options));
  }
  input.value = model.example[column.name];
  input.setAttribute("aria-describedby", `${id}-note`);
  const note = element("small", { id: `${id}-note` });
  const hint = column.kind === "number" ? `${short(column.low)} to ${short(column.high)}` : "";
  const say = (text = hint, kind = "muted") => {
    Object.assign(note, { textContent: text, className: kind });
    input.setAttribute("aria-invalid", kind === "error");
  };
  say();
  return { column, input, say, node: element("div", {}, ...parts, input, note) };
}

function body() {
  const cells = fields.map(({ column, input }) => {
    const text = input.value.trim();
    const isNumber = column.kind === "number" && String(Number(text)) === text && isFinite(text);
    return [column.name, text === "" ? null : isNumber ? Number(text) : text];
  });
  return JSON.stringify({ rows: [Object.fromEntries(cells)] });
}

function showCurl() {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const key = storedKey() ? ' -H "X-API-Key: $HDENET_API_KEY"' : "";
  $("curl").textContent = `curl ${quoted(new URL(route(), location).href)}${key} -d ${quoted(body())}`;
}

function showPrediction({ label, value, probabilities = {}, warnings = [], explanation }) {
  $("answer").textContent = value === undefined ? String(label) : short(value);
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const likeliest = Object.entries(probabilities).sort((a, b) => b[1] - a[1]).slice(0, MOST_BARS);
  drawBars($("probabilities"), likeliest.map(([name, p]) => ({ name, text: percent(p), size: p })));
  for (const { column, say } of fields) {
    const start = `column ${JSON.stringify(column.name)}: `;
    const warning = warnings.find((text) => text.startsWith(start));
    if (warning) say(warning.slice(start.length), "warning");
  }
  if (!explanation) return drawBars($("contributions"), []);

  const isValue = value !== undefined;
  $("why").textContent = isValue
    ? `How each column moves the value from its usual ${short(explanation.baseline)}.`
    : `How each column moves the chance of ${explanation.label} from its usual ` +
      `${percent(explanation.baseline)}, in points.`;
  const parts = Object.entries(explanation.contributions).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const rest = parts.splice(MOST_BARS);
  if (rest.length) parts.push([`${rest.length} more`, rest.reduce((sum, part) => sum + part[1], 0)]);
  const largest = Math.max(...parts.map((part) => Math.abs(part[1]))) || 1;
  const bars = parts.map(([name, amount]) => {
    const size = Math.abs(amount) / largest / 2;
    const text = isValue ? short(Math.abs(amount)) : Math.abs(100 * amount).toFixed(1);
    const against = amount < 0;
    return { name, text: (against ? "−" : "+") + text, size, start: against ? 0.5 - size : 0.5, against };
  });
  drawBars($("contributions"), bars);
}

async function predict() {
  const request = ++latestRequest;
  const post = (query) => call(route() + query, { method: "POST", body: body() });
  let response = await post("?explain=true");
  if ([413, 503].includes(response.status)) response = await post(""); // explanations are limited
  const reply = await response.json();
  if (request !== latestRequest) return;
  for (const { say } of fields) say();
  $("result").hidden = !response.ok;
  $("problem").textContent = $("why").textContent = "";
  if (response.ok) {
    showPrediction(reply.predictions[0]);
    return showTraffic(model.name);
  }
  const faulty = fields.filter(({ column, say }) => {
    const detail = reply.details.find((problem) => problem.column === column.name);
    if (detail) say(detail.problem, "error");
    return detail;
  });
  $("problem").textContent = faulty.length ? "Mend the marked fields." : reply.error;
  faulty[0]?.input.focus();
}

async function upload(file) {
  if (!file) return;
  const status = Object.assign($("upload"), { className: "muted", textContent: `Scoring ${file.name}…` });
  const headers = { "Content-Type": "text/csv", Accept: "text/csv" };
  const response = await call(`${route()}?on_error=row`, { method: "POST", headers, body: file });
  $("file").value = "";
  if (!response.ok) {
    return Object.assign(status, { className: "error", textContent: (await response.json()).error });
  }
  const result = await response.blob();
  const nFailed = (await result.text()).match(/^,/gm)?.length; // rows without a prediction
  const download = `${file.name.replace(/\.\w+$/, "")}-predictions.csv`;
  const link = element("a", { href: URL.createObjectURL(result), download }, `Download ${download}`);
  const failures = `. Rows that could not be scored: ${nFailed}; its error column says why.`;
  status.replaceChildren(link, nFailed ? element("span", { className: "warning" }, failures) : "");
  return showTraffic(model.name);
}

function choose(chosen) {
  model = chosen;
  const device = model.provider.replace("ExecutionProvider", "");
  $("about").textContent = `predicts ${model.target.name} · version ${model.version} · ${device}`;
  fields = model.columns.map(field);
  $("fields").replaceChildren(...fields.map(({ node }) => node));
  $("upload").textContent = "";
  showCurl();
  return predict();
}

async function start() {
  const { models, default: preferred } = await (await call("models")).json();
  $("model").append(...models.map(({ name }) => element("option", { selected: name === preferred }, name)));
  $("model").onchange = $("reset").onclick = () => choose(models[$("model").selectedIndex]);
  $("row").oninput = showCurl;
  $("row").onsubmit = (event) => (event.preventDefault(), predict());
  $("copy").onclick = () => {
    getSelection().selectAllChildren($("curl")); // plain HTTP has no clipboard to write to
    return navigator.clipboard?.writeText($("curl").textContent) ?? document.execCommand("copy");
  };
  $("file").onchange = () => upload($("file").files[0]);
  $("drop").ondragover = (event) => (event.preventDefault(), $("drop").classList.add("over"));
  $("drop").ondragleave = () => $("drop").classList.remove("over");
  $("drop").ondrop = (event) => {
    event.preventDefault();
    $("drop").classList.remove("over");
    return upload(event.dataTransfer.files[0]);
  };
  await $("model").onchange();
  setInterval(() => document.hidden || showTraffic(model.name), 5000);
}

onunhandledrejection = ({ reason }) => ($("problem").textContent = `Something failed: ${reason.message}`);
start();
