// Scoring a file, and saying what became of its rows.

import { $, call, element, UNREACHABLE } from "./client.js";

const MOST_LISTED = 5;
const CONTROLS = {
  decimal: /name the decimal mark with .*?\)/,
  date_order: /say which with --date-order.*?\)|pass --date-order dmy or --date-order mdy/,
};

const rows = (n) => `${n.toLocaleString("en")} row${n === 1 ? "" : "s"}`;
let latest = 0;

// The service names its options. The page has controls for them.
function inPageTerms(message) {
  for (const [id, option] of Object.entries(CONTROLS)) {
    if (option.test(message)) $(id).setAttribute("aria-invalid", true);
    message = message.replace(new RegExp(option, "g"), `choose the “${$(id).labels[0].textContent}” above`);
  }
  return message;
}

function listed(title, n, messages, className) {
  if (!n) return [];
  const items = messages.slice(0, MOST_LISTED).map((text) => element("li", {}, inPageTerms(text)));
  if (n > MOST_LISTED) items.push(element("li", {}, "The download names the others."));
  return [element("p", { className }, `${rows(n)} ${title}:`), element("ul", { className: "muted" }, ...items)];
}

function summary(reply, file) {
  const download = `${file.name.replace(/\.\w+$/, "")}-predictions.csv`;
  const mark = /[^\0-\x7f]/.test(reply.csv) ? "\ufeff" : ""; // by which a spreadsheet knows UTF-8
  const href = URL.createObjectURL(new Blob([mark, reply.csv], { type: "text/csv" }));
  const skipped = reply.n_skipped ? ` Blank lines and totals, ${reply.n_skipped} in all, keep their places.` : "";
  return [
    element("p", {}, `${rows(reply.n_scored)} scored by ${reply.model}, version ${reply.version}.${skipped}`),
    element("p", {}, element("a", { href, download }, `Download ${download}`)),
    ...listed("could not be scored", reply.n_failed, reply.errors, "error"),
    ...listed("scored with a warning", reply.n_warned, reply.warnings, "warning"),
  ];
}

export function forgetUpload() {
  latest++;
  $("upload").replaceChildren();
  for (const id in CONTROLS) Object.assign($(id), { onchange: null, ariaInvalid: "false" });
}

export async function upload(file, path, level) {
  if (!file) return;
  forgetUpload();
  const request = latest;
  const again = () => upload(file, path, level);
  const query = new URLSearchParams(level ? { interval: level } : {});
  for (const id in CONTROLS) {
    $(id).onchange = again;
    if ($(id).value) query.set(id, $(id).value);
  }
  $("upload").replaceChildren(element("p", { className: "muted" }, `Scoring ${file.name}…`));
  let reply = { error: UNREACHABLE };
  try {
    const body = await file.arrayBuffer();
    reply = await (await call(`${path}?${query}`, { method: "POST", headers: { "Content-Type": "text/csv" }, body })).json();
  } catch (error) {
    if (error.name === "NotReadableError") reply = { error: "The file has changed. Choose it again." };
  }
  if (request !== latest) return;
  if (!reply.error) return $("upload").replaceChildren(...summary(reply, file));
  $("upload").replaceChildren(
    element("p", { className: "error" }, inPageTerms(reply.error)),
    element("button", { type: "button", className: "plain", onclick: again }, "Try again"),
  );
}
