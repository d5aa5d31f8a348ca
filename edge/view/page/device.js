// A device's page: gather the news from edge-run, and redraw.

import { drawDirections } from "./directions.js";
import { clock, colourOf, isScrolled, redrawer, showFault, write } from "./draw.js";
import { drawTable, drawTimeline } from "./history.js";
import { follow, showLink } from "./link.js";
import { drawMicrophones, holdPeaks } from "./microphones.js";

const MOST_EVENTS = 200, MOST_WHILE_READ = 1000, STALLED_MS = 1500;

let run, tableIsStale, advancedAt;
const redraw = redrawer(() => run && draw());

function take({ events, ...news }, isFirst) {
  if (isFirst) run = { events: [], microphones: [], peaks: new Map() };
  if (news.t !== run.t) advancedAt = performance.now();
  Object.assign(run, news);
  run.now = run.about.began_s + run.t;
  if (isFirst || events.length) merge(events);
  holdPeaks(run);
  if (!run.about.source) showLink("Waiting for audio");
  else showLink(performance.now() - advancedAt < STALLED_MS ? "Live" : "No audio");
  redraw();
}

// Newest first. An event that is still open stays, however old it is.
function merge(changed) {
  for (const event of changed) event.colour = colourOf(event.label, run.about.classes);
  const latest = new Map([...run.events, ...changed].map((event) => [event.id, event]));
  const most = isScrolled("events") ? MOST_WHILE_READ : MOST_EVENTS;
  run.events = [...latest.values()]
    .sort((one, other) => other.began_s - one.began_s || other.onset - one.onset)
    .filter((event, index) => index < most || event.phase !== "end");
  tableIsStale = true;
}

function draw() {
  const { about: { device, source, array }, latency_ms, worst_latency_ms } = run;
  document.title = `${device} · edge-seld`;
  write("device", device);
  write("about", source ? `${source} · ${array}` : "");
  write("clock", clock(run.t));
  write("latency", latency_ms === null ? "–" : `${latency_ms} ms, at worst ${worst_latency_ms} ms`);
  showFault(run.fault);
  drawMicrophones(run);
  drawDirections(run);
  drawTimeline(run);
  if (tableIsStale) drawTable(run);
  tableIsStale = false;
}

follow(take);
