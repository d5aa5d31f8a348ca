// Keep a connection to edge-run, gather its news, and redraw.

import { drawDirections } from "./directions.js";
import { byId, clock, colourOf, fill, html, write } from "./draw.js";
import { drawTable, drawTimeline } from "./history.js";

const MOST_EVENTS = 200, RETRY_MS = 1000, SILENT_MS = 5000, STALLED_MS = 1500, CLOSED_IN_ORDER = 1000;

let run, tableIsStale, frame, advancedAt, stopped;

function connect() {
  const socket = new WebSocket(new URL("news", location.href).href.replace(/^http/, "ws"));
  // A phone that changes network is never told that its connection has gone.
  let watchdog = setTimeout(retry, SILENT_MS);
  function retry({ code } = {}) {
    clearTimeout(watchdog);
    socket.onmessage = socket.onclose = null;
    socket.close();
    stopped ||= code === CLOSED_IN_ORDER;
    showLink(stopped ? "Run ended" : "Reconnecting");
    setTimeout(connect, RETRY_MS);
  }
  socket.onclose = retry;
  socket.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(retry, SILENT_MS);
    stopped = false;
    take(JSON.parse(data));
  };
}

function take({ events, ...news }) {
  if (!events) return showLink("Waiting for audio");
  if (news.about) run = { events: [] };
  if (news.t !== run.t) advancedAt = performance.now();
  Object.assign(run, news);
  if (news.about || events.length) merge(events);
  showLink(performance.now() - advancedAt < STALLED_MS ? "Live" : "No audio");
  frame ||= requestAnimationFrame(draw);
}

// Newest first. An event that is still open stays, however old it is.
function merge(changed) {
  for (const event of changed) event.colour = colourOf(event.label, run.about.classes);
  const latest = new Map([...run.events, ...changed].map((event) => [event.id, event]));
  run.events = [...latest.values()]
    .sort((one, other) => other.onset - one.onset)
    .filter((event, index) => index < MOST_EVENTS || event.phase !== "end");
  tableIsStale = true;
}

function showLink(state) {
  write("link", state);
  document.body.classList.toggle("live", state === "Live");
}

function draw() {
  frame = null;
  const { device, source, array } = run.about;
  document.title = `${device} · edge-seld`;
  write("device", device);
  write("about", `${source} · ${array}`);
  write("clock", clock(run.t));
  drawDirections(run);
  drawTimeline(run);
  drawHealth(run);
  if (tableIsStale) drawTable(run);
  tableIsStale = false;
}

function drawHealth({ microphones = [], fault, latency_ms, worst_latency_ms }) {
  byId("fault").hidden = !fault;
  write("fault", fault ?? "");
  fill("microphones", microphones.map(({ channel, state, level_db }) => html(
    "li",
    { class: state === "ok" ? "" : "bad" },
    html("span", {}, channel),
    html("meter", { min: -90, max: 0, value: level_db }),
    html("span", { class: "level" }, Math.round(level_db)),
    html("span", { class: "state" }, state),
  )));
  write("latency", latency_ms === null ? "–" : `${latency_ms} ms, at worst ${worst_latency_ms} ms`);
}

connect();
