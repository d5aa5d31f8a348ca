// The hub's page: gather the news from edge-hub, and redraw.

import {
  byId, cell, colourOf, fill, fillRows, html, redrawer, showFault, timeOfDay, write,
} from "./draw.js";
import { follow, showLink } from "./link.js";
import { drawMap } from "./map.js";

const MOST_POSITIONS = 1000, MOST_ROWS = 200, TRAIL_POINTS = 100;

let site, tableIsStale, devicesAreStale;
const redraw = redrawer(() => site && draw());

function take({ devices, positions, ...news }, isFirst) {
  if (isFirst) site = { devices: new Map(), positions: new Map(), labels: [] };
  Object.assign(site, news);
  for (const device of devices) {
    if (device.state) site.devices.set(device.name, device);
    else site.devices.delete(device.name);
  }
  for (const position of positions) {
    const trail = [...site.positions.get(position.id)?.trail ?? [], position].slice(-TRAIL_POINTS);
    site.positions.delete(position.id); // So that the map stays in order of news.
    site.positions.set(position.id, { ...position, trail });
    if (site.positions.size > MOST_POSITIONS) site.positions.delete(site.positions.keys().next().value);
  }
  const labels = [...positions, ...news.rays].map(({ label }) => label);
  site.labels = [...new Set([...site.labels, ...labels])].filter((label) => label !== "unknown");
  tableIsStale ||= isFirst || positions.length > 0;
  devicesAreStale ||= isFirst || devices.length > 0;
  showLink(site.faults.length ? "At fault" : "Live");
  redraw();
}

function draw() {
  const { name, counters: { messages, malformed } } = site;
  document.title = `${name} · edge-hub`;
  write("hub", name);
  write("about", `${site.devices.size} devices · ${messages} messages, ${malformed} malformed`);
  showFault(site.faults.join("; "));
  drawMap(site);
  if (tableIsStale) drawTable(site);
  if (devicesAreStale) drawDevices(site);
  tableIsStale = devicesAreStale = false;
}

function drawTable({ positions, labels, chosen }) {
  const newestFirst = [...positions.values()].sort((one, other) => other.first.localeCompare(one.first));
  fillRows("positions", newestFirst.slice(0, MOST_ROWS).map(({ id, label, time, ...place }) => html(
    "tr",
    { "data-id": id, class: id === chosen ? "chosen" : "" },
    html("td", { class: "name", color: colourOf(label, labels) }, html("button", {}, label)),
    html("td", {}, timeOfDay(time)),
    cell("latitude", place.latitude.toFixed(5)),
    cell("longitude", place.longitude.toFixed(5)),
    cell("radius", `${Math.ceil(place.radius_m)} m`),
  )));
}

// Those that need attention come first.
function drawDevices({ devices }) {
  const sorted = [...devices.values()]
    .sort((one, other) => one.is_well - other.is_well || one.name.localeCompare(other.name));
  fill("devices", sorted.map(({ name, state, faults, is_well }) => html(
    "li",
    { class: is_well ? "" : "bad" },
    html("bdi", { class: "name" }, name),
    html("span", { class: "state" }, state),
    ...faults.map((fault) => html("small", {}, fault)),
  )));
}

function choose({ target }) {
  const id = target.closest("tr")?.dataset.id;
  site.chosen = id === site.chosen ? null : id;
  tableIsStale = true;
  redraw();
}

byId("positions").addEventListener("click", choose);
follow(take);
