// One field for each of a model's columns, and the request that they make.

import { short } from "./bars.js";
import { element } from "./client.js";

const MOST_OPTIONS = 60;

function hintOf(column, model) {
  if (model.unused.includes(column.name)) return "not used by the model";
  if (column.kind !== "number") return "";
  return `${short(column.low, 10)} to ${short(column.high, 10)} ${column.unit ?? ""}`.trim();
}

export function field(column, i, model) {
  const id = `field-${i}`;
  const options = (column.categories ?? []).map((name) => element("option", { value: name }, name));
  const parts = [element("label", { htmlFor: id }, column.name)];
  let input = element(column.kind === "text" ? "textarea" : "input", { id, autocomplete: "off" });
  if (column.kind === "category" && options.length <= MOST_OPTIONS && !column.width) {
    input = element("select", { id }, ...options, element("option", { value: "" }, "(missing)"));
  } else if (column.kind === "category") {
    input.setAttribute("list", `${id}-list`);
    parts.push(element("datalist", { id: `${id}-list` }, ...options));
  }
  input.value = model.example[column.name];
  input.setAttribute("aria-describedby", `${id}-note`);
  const note = element("small", { id: `${id}-note` });
  const say = (text = hintOf(column, model), kind = "muted") => {
    Object.assign(note, { textContent: text, className: kind });
    input.setAttribute("aria-invalid", kind === "error");
  };
  say();
  const node = element("div", { className: column.kind }, ...parts, input, note);
  return { column, input, say, node };
}

export function body(fields) {
  const cells = fields.map(({ column, input }) => {
    const text = input.value.trim();
    const isNumber = column.kind === "number" && String(Number(text)) === text && isFinite(text);
    return [column.name, text === "" ? null : isNumber ? Number(text) : text];
  });
  return JSON.stringify({ rows: [Object.fromEntries(cells)] });
}
