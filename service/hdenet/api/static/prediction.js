// Showing one prediction, in no more digits and no stronger words than it deserves.

import { drawBars, short } from "./bars.js";
import { $ } from "./client.js";

const MOST_BARS = 12;
export const LEVEL = 0.9;

function percent(share) {
  if (share < 0.0005 || share > 0.9995) return share < 0.5 ? "< 0.1%" : "> 99.9%";
  return `${(100 * share).toFixed(1)}%`;
}

// To about a hundredth of the labels' spread, however large the value itself is.
function rounded(value, target) {
  const decimals = Math.ceil(-Math.log10(Math.min(target.scale, Math.abs(value) || target.scale))) + 2;
  const near = Math.round(value * 10 ** decimals) / 10 ** decimals;
  return (near + 0).toLocaleString("en", { maximumFractionDigits: Math.min(20, Math.max(0, decimals)) });
}

function showValue({ value, low, high }, target) {
  const range = low === undefined ? "" : `${rounded(low, target)} to ${rounded(high, target)}`;
  $("answer").textContent = `about ${rounded(value, target)}`;
  $("detail").textContent =
    (range && `Likely range: ${range}. For ${100 * LEVEL}% of rows, such a range holds the true value. `) +
    `The service answered ${value}.`;
  drawBars($("probabilities"), []);
}

function showClass({ label, probabilities }, target) {
  const likeliest = Object.entries(probabilities).sort((a, b) => b[1] - a[1]);
  const nHidden = likeliest.splice(MOST_BARS).length;
  $("answer").textContent = String(label);
  $("detail").textContent = nHidden ? `${nHidden} less likely classes are not shown.` : "";
  if (target.positive !== null && target.threshold !== 0.5) {
    const cut = `${short(100 * target.threshold)}%`;
    $("detail").textContent = `The answer is “${target.classes[target.positive]}” from a chance of ${cut} on.`;
  }
  drawBars($("probabilities"), likeliest.map(([name, p]) => ({ name, text: percent(p), size: p })));
}

function showWhy({ label, explanation }, target) {
  if (!explanation) {
    $("why").textContent = "The service is giving no explanations at the moment.";
    return drawBars($("contributions"), []);
  }
  // Of two classes the service explains the positive one. The page explains the one that it shows.
  const isValue = label === undefined;
  const sign = isValue || explanation.label === label ? 1 : -1;
  $("why").textContent = isValue
    ? `An average row gets about ${rounded(explanation.baseline, target)}. Each column adds to that (+) or takes from it (−).`
    : `For an average row the chance of “${label}” is ${percent(sign > 0 ? explanation.baseline : 1 - explanation.baseline)}. ` +
      "Each column raises it (+) or lowers it (−), by so many percentage points.";
  const parts = Object.entries(explanation.contributions).map(([name, amount]) => [name, sign * amount]);
  parts.sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const rest = parts.splice(MOST_BARS);
  if (rest.length) parts.push([`${rest.length} more`, rest.reduce((sum, part) => sum + part[1], 0)]);
  const largest = Math.max(...parts.map((part) => Math.abs(part[1]))) || 1;
  const bars = parts.map(([name, amount]) => {
    const size = Math.abs(amount) / largest / 2;
    const text = isValue ? short(Math.abs(amount), 2) : Math.abs(100 * amount).toFixed(1);
    const against = amount < 0;
    return { name, text: (against ? "−" : "+") + text, size, start: against ? 0.5 - size : 0.5, against };
  });
  drawBars($("contributions"), bars);
}

export function showPrediction({ model, version, predictions: [prediction] }, target) {
  $("source").textContent = `${target.name}, by ${model}, version ${version}`;
  (prediction.value === undefined ? showClass : showValue)(prediction, target);
  showWhy(prediction, target);
}
