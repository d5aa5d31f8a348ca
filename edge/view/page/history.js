// The timeline of the last half minute, and the table of events.

import {
  byId, cell, clock, degrees, fill, fillRows, fitted, html, line, svg, text, timeOfDay, widthOf,
} from "./draw.js";

// Room is left after the present, for the name of a sound that has just begun.
const PAST_S = 30, FUTURE_PX = 70, TICK_PX = 40, LANES = 5, LANE_HEIGHT = 26, LONGEST_NAME = 110, GAP = 6;

export function drawTimeline({ events, now, about: { began_s } }) {
  const width = byId("timeline").getBoundingClientRect().width, bottom = LANES * LANE_HEIGHT;
  const first = Math.max(0, now - PAST_S), scale = (width - FUTURE_PX) / PAST_S;
  const place = (seconds) => (seconds - first) * scale;
  const parts = [], step = 5 * Math.ceil(TICK_PX / scale / 5);
  // The ticks count the present recording's seconds, as the table does.
  for (let tick = Math.ceil(Math.max(0, first - began_s) / step) * step; ; tick += step) {
    const x = place(began_s + tick);
    if (!(x < width && scale > 0)) break;
    parts.push(line([x, 0], [x, bottom], { class: "rule" }));
    if (x > 20 && x < width - 20) parts.push(text([x, bottom + 11], clock(tick)));
  }
  lanesOf(events, place, now).forEach((bars, lane) => bars.forEach(({ event, start, end }, index) => {
    if (end < 0) return;
    const x = Math.max(0, start), y = lane * LANE_HEIGHT;
    const room = Math.min(LONGEST_NAME, (bars[index + 1]?.start ?? width + GAP) - GAP - x);
    parts.push(svg(
      "g",
      { class: "source", color: event.colour },
      svg("rect", { x, y: y + 16, width: end - x, height: 8, rx: 3 }),
      text([x, y + 8], fitted(event.label, room)),
    ));
  }));
  fill("timeline", parts);
}

// Each takes the first lane with room for the name before it, or else the one that is clearest.
// Events that have scrolled away still take their lanes, so that the others do not jump.
function lanesOf(events, place, now) {
  const lanes = Array.from({ length: LANES }, () => []), taken = Array(LANES).fill(-Infinity);
  for (const event of [...events].reverse()) {
    const start = place(event.began_s + event.onset);
    const end = Math.max(start + 3, place(event.offset === null ? now : event.began_s + event.offset));
    const free = taken.findIndex((until) => until < start);
    const lane = free < 0 ? taken.indexOf(Math.min(...taken)) : free;
    const nameEnd = start + Math.min(LONGEST_NAME, widthOf(event.label));
    taken[lane] = Math.max(taken[lane], end + GAP, nameEnd + GAP);
    lanes[lane].push({ event, start, end });
  }
  return lanes;
}

export function drawTable({ events }) {
  fillRows("events", events.map(({ id, label, colour, file, onset, offset, time, ...angles }) => html(
    "tr",
    { "data-id": id },
    html("td", { class: "name", color: colour }, label, ...(file ? [html("small", {}, file)] : [])),
    html("td", {}, timeOfDay(time)),
    cell("onset", clock(onset)),
    cell("length", offset === null ? "now" : `${(offset - onset).toFixed(1)} s`),
    cell("azimuth", degrees(angles.azimuth)),
    cell("elevation", degrees(angles.elevation)),
  )));
}
