// The compass and the elevation scale. The front is up and the left is left, as seen from above.

import { degrees, fill, html, shortened, svg, write } from "./draw.js";

const RIM = 120, RING = 104, TRAIL_DEPTH = 30, BOARD = 36, SCALE_X = 48, FADE_S = 8;
const RADIANS = Math.PI / 180;
const LIMITS = {
  up_down: "A flat array cannot tell its two sides apart: a sound may be at the dashed ring instead.",
  cone: "A line of microphones tells only the angle to itself: a sound may be at the dashed ring, " +
    "or anywhere on the circle through both.",
};

const onCompass = (azimuth, radius) =>
  [-radius * Math.sin(azimuth * RADIANS), -radius * Math.cos(azimuth * RADIANS)];
const onScale = (elevation) => (-elevation / 90) * RIM;
const line = ([x1, y1], [x2, y2], attributes) => svg("line", { x1, y1, x2, y2, ...attributes });
const dot = ([cx, cy], r, attributes) => svg("circle", { cx, cy, r, ...attributes });
const text = ([x, y], words) => svg("text", { x, y }, words);

export function drawDirections(run) {
  const shown = run.events.filter((event) => opacityOf(event, run) > 0).reverse();
  const marks = (angle, draw) => shown.filter((event) => event[angle] !== null).map((event) => svg(
    "g",
    { class: "source", color: event.colour, opacity: opacityOf(event, run) },
    ...draw(event, mirrorImage(event, run.about)),
  ));
  fill("compass", [...compassFace(), ...marks("azimuth", compassMark), ...microphones(run)]);
  fill("elevation", [...scaleFace(run.about), ...marks("elevation", scaleMark)]);
  const sounding = shown.filter((event) => event.phase !== "end").map(soundingRow);
  fill("sounding", sounding.length ? sounding : [html("li", { color: "var(--faint)" }, "Quiet")]);
  write("limits", limitsOf(run));
}

// The latest event never quite fades, so that one can clap first and look afterwards.
function opacityOf(event, { t: now, events: [latest] }) {
  if (event.phase !== "end") return 1;
  return Math.max(event === latest ? 0.35 : 0, 0.5 * (1 - (now - event.t) / FADE_S));
}

function limitsOf({ about, ambiguity = about.ambiguity }) {
  if (about.channels.length === 1) return "One microphone names sounds, but cannot tell direction.";
  if (ambiguity === about.ambiguity) return LIMITS[ambiguity] ?? "";
  return "With a microphone left out, a sound may come from elsewhere than is shown.";
}

// The other direction that gives the same delays, on the far side of the array's plane or line.
function mirrorImage({ azimuth, elevation, ambiguity }, about) {
  if (ambiguity === "none" || ambiguity !== about.ambiguity || azimuth === null) return null;
  const around = azimuth * RADIANS, up = (elevation ?? 0) * RADIANS, normal = about.mirror_normal;
  const heard = [Math.cos(up) * Math.cos(around), Math.cos(up) * Math.sin(around), Math.sin(up)];
  const height = heard.reduce((sum, part, axis) => sum + part * normal[axis], 0);
  const [x, y, z] = heard.map((part, axis) => part - 2 * height * normal[axis]);
  return { azimuth: Math.atan2(y, x) / RADIANS, elevation: Math.atan2(z, Math.hypot(x, y)) / RADIANS };
}

function compassFace() {
  const face = [dot([0, 0], RIM, { class: "rule" })];
  for (let azimuth = -180; azimuth < 180; azimuth += 10) {
    const inner = azimuth % 90 === 0 ? 0 : RIM - (azimuth % 30 === 0 ? 8 : 4);
    face.push(line(onCompass(azimuth, inner), onCompass(azimuth, RIM), { class: "rule" }));
    const name = { 0: "front", 90: "left", "-90": "right", "-180": "back" }[azimuth];
    if (azimuth % 30 === 0) face.push(text(onCompass(azimuth, RIM + 16), name ?? degrees(azimuth)));
  }
  return face;
}

function compassMark({ azimuth, label, phase, trail }, mirror) {
  const place = onCompass(azimuth, RING);
  // Older bearings lie further in, so that a source which turns back leaves a readable trail.
  const step = Math.min(1.5, TRAIL_DEPTH / trail.length);
  const points = trail.flatMap(([each], index) =>
    each === null ? [] : onCompass(each, RING - step * (trail.length - 1 - index)));
  const parts = [svg("polyline", { points: points.join(" ") }), dot(place, 8, { class: "bearing" })];
  if (phase !== "end") {
    const [x, y] = place;
    parts.push(line([0, 0], place), text([x * 0.85, y + (y > 0 ? -20 : 20)], shortened(label, 12)));
    if (mirror) parts.push(dot(onCompass(mirror.azimuth, RING), 7, { class: "mirror" }));
  }
  return parts;
}

function microphones({ about, microphones: states = [] }) {
  const widest = Math.max(1e-3, ...about.positions_m.map(([x, y]) => Math.hypot(x, y)));
  const scale = (about.positions_m.length > 8 ? 1.25 * BOARD : BOARD) / widest;
  return about.positions_m.map(([x, y], index) => {
    const place = [-y * scale, -x * scale], bad = states[index] && states[index].state !== "ok";
    const attributes = { class: bad ? "microphone bad" : "microphone" };
    return svg("g", attributes, dot(place, 7), text(place, about.channels[index]));
  });
}

function scaleFace(about) {
  const face = [line([SCALE_X, -RIM], [SCALE_X, RIM], { class: "rule" })];
  for (let elevation = -90; elevation <= 90; elevation += 30) {
    const y = onScale(elevation);
    face.push(line([SCALE_X - 5, y], [SCALE_X + 5, y], { class: "rule" }));
    face.push(text([SCALE_X - 25, y], degrees(elevation)));
  }
  if (about.ambiguity === "up_down" && about.mirror_normal[2] > 0.99) {
    face.push(svg("rect", { class: "blind", x: SCALE_X - 9, y: 0, width: 18, height: RIM }));
  }
  return [...face, text([SCALE_X, -RIM - 16], "up"), text([SCALE_X, RIM + 16], "down")];
}

function scaleMark({ elevation, phase }, mirror) {
  const parts = [dot([SCALE_X, onScale(elevation)], 7)];
  if (mirror && phase !== "end") {
    parts.push(dot([SCALE_X, onScale(mirror.elevation)], 6, { class: "mirror" }));
  }
  return parts;
}

function soundingRow({ label, colour, confidence, azimuth, elevation }) {
  const facts = [`${Math.round(confidence * 100)}%`];
  if (azimuth !== null) facts.push(`azimuth ${degrees(azimuth)}`);
  if (elevation !== null) facts.push(`elevation ${degrees(elevation)}`);
  const name = html("bdi", { class: "name", color: colour }, label);
  return html("li", {}, name, html("span", {}, facts.join(" · ")));
}
