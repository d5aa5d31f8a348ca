// The array's own picture, in the middle of the compass.

import { dot, svg, text } from "./draw.js";

const RADIUS = 36, LARGE_RADIUS = 48, CLEAR_ENOUGH = 0.6;
// From x, y and z to across and down the page.
const VIEWS = [
  { name: "above", project: ([x, y]) => [-y, -x] },
  { name: "behind", project: ([, y, z]) => [-y, -z] },
  { name: "its right", project: ([x, , z]) => [x, -z] },
  { name: "above, at a slant", project: ([x, y, z]) => [0.4 * z - y, -0.4 * z - x] },
];

function leastGap(places) {
  const gaps = places.flatMap(([x, y], index) =>
    places.slice(0, index).map(([otherX, otherY]) => Math.hypot(x - otherX, y - otherY)));
  return Math.min(...gaps);
}

// The first in which no microphone hides behind another.
export function viewOf(positions) {
  const gaps = VIEWS.map(({ project }) => leastGap(positions.map(project)));
  return VIEWS.find((_, index) => gaps[index] >= CLEAR_ENOUGH * Math.max(...gaps));
}

export function arrayPicture({ about: { positions_m, channels }, microphones }) {
  const places = positions_m.map(viewOf(positions_m).project);
  const widest = Math.max(1e-3, ...places.map((place) => Math.hypot(...place)));
  const scale = (places.length > 8 ? LARGE_RADIUS : RADIUS) / widest;
  return places.map(([x, y], index) => {
    const place = [x * scale, y * scale], bad = (microphones[index]?.state ?? "ok") !== "ok";
    const attributes = { class: bad ? "microphone bad" : "microphone" };
    return svg("g", attributes, dot(place, 7), text(place, channels[index]));
  });
}
