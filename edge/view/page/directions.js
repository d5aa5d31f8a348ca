// The compass and the elevation scale. The front is up and the left is left, as seen from above.

import { arrayPicture, viewOf } from "./array.js";
import { degrees, dot, fill, fitted, html, line, namePlacer, svg, text, write } from "./draw.js";

const RIM = 120, RING = 104, TRAIL_DEPTH = 30, SCALE_X = 48, FADE_S = 8;
const LONGEST_NAME = 96, SAME_DEG = 6, DOT_STEP = 9;
const RADIANS = Math.PI / 180;
const LIMITS = {
  up_down: "A flat array cannot tell its two sides apart: a sound may be at the dashed ring instead.",
  cone: "A line of microphones tells only the angle to itself: a sound may be at the dashed ring, " +
    "or anywhere on the circle through both.",
};

const onCompass = (azimuth, radius) =>
  [-radius * Math.sin(azimuth * RADIANS), -radius * Math.cos(azimuth * RADIANS)];
const onScale = (elevation) => (-elevation / 90) * RIM;

export function drawDirections(run) {
  const shown = run.events.filter((event) => opacityOf(event, run) > 0).reverse();
  const marks = (angle, draw) => shown.filter((event) => event[angle] !== null).map((event) => svg(
    "g",
    { class: "source", color: event.colour, opacity: opacityOf(event, run) },
    ...draw(event, mirrorImage(event, run.about)),
  ));
  fill("compass", [...compassFace(), ...arrayPicture(run), ...marks("azimuth", compassMarker())]);
  fill("elevation", [...scaleFace(run.about), ...marks("elevation", scaleMark)]);
  const sounding = shown.filter((event) => event.phase !== "end").map(soundingRow);
  const quiet = run.about.source ? [html("li", { color: "var(--faint)" }, "Quiet")] : [];
  fill("sounding", sounding.length ? sounding : quiet);
  const { name: side } = viewOf(run.about.positions_m);
  write("limits", limitsOf(run) + (side === "above" ? "" : ` The array is drawn from ${side}.`));
}

// The latest event never quite fades, so that one can clap first and look afterwards.
function opacityOf(event, { now, events: [latest] }) {
  if (event.phase !== "end") return 1;
  return Math.max(event === latest ? 0.75 : 0, 0.75 * (1 - (now - event.began_s - event.t) / FADE_S));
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

// Gives a function that draws an event. Several from one direction line up along their ray.
function compassMarker() {
  const placeName = namePlacer(), drawn = [];
  return ({ azimuth, label, phase, trail }, mirror) => {
    const isOpen = phase !== "end";
    const isSame = (other) => Math.cos((other - azimuth) * RADIANS) > Math.cos(SAME_DEG * RADIANS);
    const place = onCompass(azimuth, RING - (isOpen ? DOT_STEP * drawn.filter(isSame).length : 0));
    // Older bearings lie further in, so that a source which turns back leaves a readable trail.
    const step = Math.min(1.5, TRAIL_DEPTH / trail.length);
    const points = trail.flatMap((each, index) =>
      each === null ? [] : onCompass(each, RING - step * (trail.length - 1 - index)));
    const parts = [svg("polyline", { points: points.join(" ") }), dot(place, 8, { class: "bearing" })];
    if (!isOpen) return parts;
    drawn.push(azimuth);
    const [x, y] = place, inward = y > 0 ? -1 : 1;
    const name = placeName([x * 0.8, y + 20 * inward], fitted(label, LONGEST_NAME), inward);
    parts.push(line(onCompass(azimuth, RING / 2), place), name);
    if (mirror) parts.push(dot(onCompass(mirror.azimuth, RING), 7, { class: "mirror" }));
    return parts;
  };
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

function soundingRow({ label, colour, confidence, azimuth, elevation, bearing }) {
  const facts = [`${Math.round(confidence * 100)}%`];
  if (azimuth !== null) facts.push(`azimuth ${degrees(azimuth)}`);
  if (elevation !== null) facts.push(`elevation ${degrees(elevation)}`);
  if (bearing !== null) facts.push(`bearing ${degrees(bearing)}`);
  if (facts.length === 1) facts.push("no direction");
  const name = html("bdi", { class: "name", color: colour }, label);
  return html("li", {}, name, html("span", {}, facts.join(" · ")));
}
