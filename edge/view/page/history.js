// The timeline of the last half minute, and the table of events.

import { byId, clock, degrees, fill, html, shortened, svg } from "./draw.js";

// Room is left after the present, for the name of a sound that has just begun.
const PAST_S = 30, SPAN_S = 36, TICK_S = 5, LANES = 3, LANE_HEIGHT = 31, LETTER_WIDTH = 8;

export function drawTimeline({ events, t: now }) {
  const width = byId("timeline").getBoundingClientRect().width;
  const first = Math.max(0, now - PAST_S), bottom = LANES * LANE_HEIGHT;
  const place = (seconds) => ((seconds - first) / SPAN_S) * width;
  const parts = [];
  for (let tick = Math.ceil(first / TICK_S) * TICK_S; tick < first + SPAN_S; tick += TICK_S) {
    const x = place(tick);
    parts.push(svg("line", { class: "rule", x1: x, x2: x, y1: 0, y2: bottom }));
    if (x > 14 && x < width - 14) parts.push(svg("text", { x, y: bottom + 11 }, clock(tick)));
  }
  // Events that have scrolled away still take their lanes, so that the others do not jump.
  const taken = Array(LANES).fill(-Infinity);
  for (const event of [...events].reverse()) {
    const name = shortened(event.label, 12);
    const start = place(event.onset), end = Math.max(start + 3, place(event.offset ?? now));
    const free = taken.findIndex((until) => until < start);
    const lane = free < 0 ? taken.indexOf(Math.min(...taken)) : free, y = lane * LANE_HEIGHT;
    taken[lane] = Math.max(end, start + name.length * LETTER_WIDTH);
    if (end < 0) continue;
    const x = Math.max(0, start);
    parts.push(svg(
      "g",
      { class: "source", color: event.colour },
      svg("rect", { x, y: y + 17, width: end - x, height: 10, rx: 3 }),
      svg("text", { x, y: y + 8 }, name),
    ));
  }
  fill("timeline", parts);
}

export function drawTable({ events }) {
  fill("events", events.map(({ label, colour, onset, offset, azimuth, elevation, time }) => html(
    "tr",
    {},
    html("td", { class: "name", color: colour, title: label }, label),
    html("td", { title: time }, clock(onset)),
    html("td", {}, offset === null ? "now" : `${(offset - onset).toFixed(1)} s`),
    html("td", {}, degrees(azimuth)),
    html("td", {}, degrees(elevation)),
  )));
}
