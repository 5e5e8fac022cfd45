// Latency and drift, read from the same /metrics that Prometheus scrapes.

import { drawBars, short } from "./bars.js";
import { $, element } from "./client.js";

const DRIFT_LIMIT = 0.25;
const RECENT_MILLISECONDS = 60_000;
let snapshots = [];

export function samples(text, name, model) {
  const lines = text.split("\n").filter((line) => line.startsWith(`${name}{`));
  const unescape = (value) => value.replace(/\\(.)/g, (_, c) => (c === "n" ? "\n" : c));
  const parsed = lines.map((line) => {
    const labels = [...line.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)];
    const value = Number(line.slice(line.lastIndexOf(" ")));
    return { ...Object.fromEntries(labels.map(([, key, label]) => [key, unescape(label)])), value };
  });
  return parsed.filter((sample) => model === undefined || sample.model === model);
}

// What was counted in the last minute, or else since the service started.
function recent(now) {
  const last = snapshots.at(-1);
  const hasRestarted = last?.model === now.model && now.counts.some((count, i) => count < last.counts[i]);
  const isOld = (snapshot) => snapshot?.time < now.time - RECENT_MILLISECONDS;
  // A hidden tab takes none, and an older one would stand for more than a minute.
  if (hasRestarted || last?.model !== now.model || isOld(last)) snapshots = [];
  while (isOld(snapshots[1])) snapshots.shift();
  snapshots.push(now);
  const old = isOld(snapshots[0]) ? snapshots[0].counts : null;
  return { isMinute: Boolean(old), counts: now.counts.map((count, i) => count - (old?.[i] ?? 0)) };
}

export function showTraffic(text, model) {
  const buckets = samples(text, "hdenet_request_seconds_bucket", model);
  const total = (found) => found.reduce((sum, sample) => sum + sample.value, 0);
  const requests = [model, ""].flatMap((name) => samples(text, "hdenet_requests_total", name));
  const refused = requests.filter(({ status }) => status !== "200");
  const found = recent({ time: Date.now(), model, counts: [total(requests), total(refused), ...buckets.map(({ value }) => value)] });
  const [nRequests, nErrors, ...counts] = found.counts;
  $("span").textContent =
    `${found.isMinute ? "In the last minute" : "Since the service started"}. ` +
    "Requests for an unknown model or with a wrong key count as errors here too.";
  const quantile = (q) => {
    if (!(counts.at(-1) > 0)) return "–";
    const bound = Number(buckets[counts.findIndex((count) => count >= q * counts.at(-1))].le);
    return Number.isFinite(bound) ? `≤ ${short(1000 * bound)} ms` : "> 10 s";
  };
  const figures = [
    ["Requests", nRequests.toLocaleString("en")],
    ["Errors", nErrors.toLocaleString("en")],
    ["Median", quantile(0.5)],
    ["p99", quantile(0.99)],
  ];
  const items = figures.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  $("latency").replaceChildren(...items);

  const drift = samples(text, "hdenet_drift_psi", model).sort((a, b) => b.value - a.value);
  const least = samples(text, "hdenet_drift_min_rows", model)[0]?.value;
  $("drift-note").textContent = drift.length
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
  drawBars($("drift"), bars);
}
