// Each microphone's level, its recent peak and its state.

import { fill, html } from "./draw.js";

const FLOOR_DB = -90, HOLD_S = 8;

// Long enough to clap and walk back to the phone.
export function holdPeaks({ microphones, peaks, now }) {
  for (const { channel, level_db } of microphones) {
    const held = peaks.get(channel);
    if (level_db === null) peaks.delete(channel);
    else if (!held || level_db >= held.db || now > held.until) {
      peaks.set(channel, { db: level_db, until: now + HOLD_S });
    }
  }
}

export function drawMicrophones({ microphones, peaks }) {
  fill("microphones", microphones.map(({ channel, state, level_db }) => {
    const peak = peaks.get(channel);
    const meter = html("meter", { min: FLOOR_DB, max: 0, value: level_db ?? FLOOR_DB });
    const mark = peak ? [html("i", { left: `${100 * Math.max(0, 1 - peak.db / FLOOR_DB)}%` })] : [];
    return html(
      "li",
      { class: state === "ok" ? "" : "bad" },
      html("span", {}, channel),
      html("span", { class: "meter" }, meter, ...mark),
      html("span", { class: "level" }, peak ? Math.round(level_db) : "–"),
      html("b", { class: "peak" }, peak ? Math.round(peak.db) : "–"),
      html("span", { class: "state" }, state),
    );
  }));
}
