// Latency and drift, read from the same /metrics that Prometheus scrapes.

import { drawBars, short } from "./bars.js";
import { call, element } from "./client.js";

const DRIFT_LIMIT = 0.25;
const RECENT_MILLISECONDS = 60_000;
const snapshots = [];

function samples(text, name, model) {
  const lines = text.split("\n").filter((line) => line.startsWith(`${name}{`));
  const unescape = (value) => value.replace(/\\(.)/g, (_, c) => (c === "n" ? "\n" : c));
  const parsed = lines.map((line) => {
    const labels = [...line.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)];
    const value = Number(line.slice(line.lastIndexOf(" ")));
    return { ...Object.fromEntries(labels.map(([, key, label]) => [key, unescape(label)])), value };
  });
  return parsed.filter((sample) => sample.model === model);
}

export async function showTraffic(model) {
  const text = await (await call("metrics")).text();
  const buckets = samples(text, "hdenet_request_seconds_bucket", model);
  const now = Date.now();
  while (snapshots[1]?.time < now - RECENT_MILLISECONDS) snapshots.shift();
  const old = snapshots.find((s) => s.model === model && s.time < now - RECENT_MILLISECONDS);
  snapshots.push({ time: now, model, buckets });
  const counts = buckets.map((bucket, i) => bucket.value - (old?.buckets[i]?.value ?? 0));
  const quantile = (q) => {
    if (!(counts.at(-1) > 0)) return "–";
    const bound = Number(buckets[counts.findIndex((count) => count >= q * counts.at(-1))].le);
    return Number.isFinite(bound) ? `≤ ${short(1000 * bound)} ms` : "> 10 s";
  };
  const figures = [
    [old ? "Requests, last minute" : "Requests", short(counts.at(-1) ?? 0)],
    ["Median", quantile(0.5)],
    ["p95", quantile(0.95)],
    ["p99", quantile(0.99)],
  ];
  const items = figures.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  document.getElementById("latency").replaceChildren(...items);

  const drift = samples(text, "hdenet_drift_psi", model).sort((a, b) => b.value - a.value);
  const least = samples(text, "hdenet_drift_min_rows", model)[0]?.value;
  document.getElementById("drift-note").textContent = drift.length
    ? `PSI of recent rows against training. Over ${DRIFT_LIMIT} is a large shift.`
    : `Shown once ${least ?? "enough"} recent rows have been scored.`;
  const noises = samples(text, "hdenet_drift_noise", model);
  const noiseOf = (column) => noises.find((noise) => noise.column === column)?.value ?? 0;
  const bars = drift.slice(0, 6).map(({ column, kind, value }) => ({
    name: kind === "prediction" ? `${column} (predicted)` : column,
    text: value.toFixed(3),
    size: Math.min(1, value / (2 * DRIFT_LIMIT)),
    against: value > Math.max(DRIFT_LIMIT, noiseOf(column)),
  }));
  drawBars(document.getElementById("drift"), bars);
}
