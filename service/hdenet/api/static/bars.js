import { element } from "./client.js";

export const short = (number, digits = 4) => number.toLocaleString("en", { maximumSignificantDigits: digits });

// Each bar is { name, text, size, start, against }, with size and start as shares of the track.
export function drawBars(container, bars) {
  container.replaceChildren(
    ...bars.flatMap(({ name, text, size, start = 0, against = false }) => {
      const bar = element("div", { className: against ? "bar against" : "bar" });
      Object.assign(bar.style, { left: `${100 * start}%`, width: `${100 * size}%` });
      const track = element("div", { className: "track" }, bar);
      return [element("span", {}, name), track, element("span", {}, text)];
    }),
  );
}
