// The site from above: devices, the rays of what they hear, and positions.

import { byId, colourOf, dot, fill, fitted, line, namePlacer, svg, text } from "./draw.js";

const RADIANS = Math.PI / 180, METRES_PER_DEG = 111_320;
const MARGIN = 0.16, LEAST_SPAN_M = 50, FADE_S = 30, MOST_NAMES = 24, LONGEST_NAME = 110;

export function drawMap({ devices, positions, rays, labels, chosen, now }) {
  const size = byId("map").getBoundingClientRect().width;
  const alone = positions.get(chosen), latest = [...positions.values()].at(-1);
  // The latest never quite fades, so that one can look long after the sound.
  const opacityOf = (each) =>
    each === alone ? 1 : Math.max(each === latest ? 0.75 : 0, 1 - (now - each.seen_s) / FADE_S);
  const shown = alone ? [alone] : [...positions.values()].filter((each) => opacityOf(each) > 0);
  const placed = new Map([...devices].filter(([, device]) => device.latitude !== null));
  const framed = [...placed.values()].filter(({ name }) => !alone || name in alone.bearings);
  if (!framed.length) return fill("map", [text([size / 2, size / 2], "No device has a place yet")]);

  const { place, pixelsPerMetre } = projection([...framed, ...shown], size), placeName = namePlacer();
  const name = ([x, y], words, step) =>
    placeName([x, y + 18 * step], fitted(words, LONGEST_NAME), step);
  const group = (color, opacity, ...parts) => svg("g", { class: "source", color, opacity }, ...parts);
  const ray = (device, bearing, length, kind) => {
    if (!placed.has(device)) return [];
    const from = place(placed.get(device));
    return line(from, along(from, bearing, length(from)), { class: kind });
  };

  const heard = (alone ? [] : rays).map(({ device, bearings, label }) => group(
    colourOf(label, labels),
    0.5,
    ...bearings.flatMap((each) => ray(device, each, () => 2 * size, bearings[1] ? "mirror" : "")),
  ));
  const marks = [...placed.values()].map((device) => group(
    device.is_well ? "var(--ink)" : "var(--bad)",
    1,
    svg("path", { class: "device", d: arrow(place(device), device.heading_deg ?? 0) }),
    ...(framed.length > MOST_NAMES ? [] : [name(place(device), device.name, 1)]),
  ));
  const sources = shown.map((each, index) => {
    const centre = place(each), reach = ([x, y]) => Math.hypot(x - centre[0], y - centre[1]);
    const bearings = each === (alone ?? latest) ? Object.entries(each.bearings) : [];
    return group(
      colourOf(each.label, labels),
      opacityOf(each),
      ...bearings.flatMap(([device, bearing]) => ray(device, bearing, reach, "ray")),
      svg("polyline", { points: each.trail.map(place).join(" ") }),
      dot(centre, each.radius_m * pixelsPerMetre, { class: "radius" }),
      dot(centre, 4),
      ...(shown.length - index > MOST_NAMES ? [] : [name(centre, each.label, -1)]),
    );
  });
  fill("map", [...scaleBar(size, pixelsPerMetre), ...heard, ...marks, ...sources]);
}

// The places fill a square of `size` pixels.
function projection(places, size) {
  const [origin] = places, squash = Math.cos(origin.latitude * RADIANS);
  const inMetres = ({ latitude, longitude }) => [
    ((longitude - origin.longitude + 540) % 360 - 180) * METRES_PER_DEG * squash,
    (origin.latitude - latitude) * METRES_PER_DEG,
  ];
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
    const values = places.map((each) => inMetres(each)[axis]);
    return [Math.min(...values), Math.max(...values)];
  });
  const pixelsPerMetre = (size * (1 - 2 * MARGIN)) / Math.max(right - left, bottom - top, LEAST_SPAN_M);
  const centre = [(left + right) / 2, (top + bottom) / 2];
  const place = (each) =>
    inMetres(each).map((metres, axis) => size / 2 + (metres - centre[axis]) * pixelsPerMetre);
  return { place, pixelsPerMetre };
}

const along = ([x, y], bearing, length) =>
  [x + length * Math.sin(bearing * RADIANS), y - length * Math.cos(bearing * RADIANS)];

const arrow = (place, heading) =>
  `M${along(place, heading, 9)} ${along(place, heading + 140, 8)} ${place} ${along(place, heading - 140, 8)}Z`;

function scaleBar(size, pixelsPerMetre) {
  const most = size / 4 / pixelsPerMetre, decade = 10 ** Math.floor(Math.log10(most));
  const metres = decade * [5, 2, 1].find((each) => each * decade <= most);
  const length = metres * pixelsPerMetre, y = size - 6;
  const words = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
  return [line([8, y], [8 + length, y], { class: "scale" }), text([8 + length / 2, y - 10], words)];
}
