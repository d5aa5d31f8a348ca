// Keep a connection to the program that served this page.

import { write } from "./draw.js";

const RETRY_MS = 1000, SILENT_MS = 5000, CLOSED_IN_ORDER = 1000;

let stopped = false;

// `take` is also told whether the news is a connection's first, which may be of another run.
export function follow(take) {
  const socket = new WebSocket(new URL("news", location.href).href.replace(/^http/, "ws"));
  // A phone that changes network is never told that its connection has gone.
  let watchdog = setTimeout(retry, SILENT_MS), isFirst = true;
  function retry({ code } = {}) {
    clearTimeout(watchdog);
    socket.onmessage = socket.onclose = null;
    socket.close();
    stopped ||= code === CLOSED_IN_ORDER;
    showLink(stopped ? "Run ended" : "Reconnecting");
    setTimeout(followAgain, RETRY_MS, take);
  }
  socket.onclose = retry;
  socket.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(retry, SILENT_MS);
    take(JSON.parse(data), isFirst);
    stopped = isFirst = false;
  };
}

// A plain request goes first, since Firefox delays a WebSocket for up to a minute after failures.
function followAgain(take) {
  fetch(location.href, { signal: AbortSignal.timeout(SILENT_MS) })
    .then(() => follow(take), () => setTimeout(followAgain, RETRY_MS, take));
}

export function showLink(state) {
  write("link", state);
  document.body.classList.toggle("live", state === "Live");
}
