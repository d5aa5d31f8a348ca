// Everything on a page is made here, so that a label or a name can only ever be text.

// The page's policy forbids a style attribute, but not the style property.
const STYLES = ["color", "left"];

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (STYLES.includes(name)) node.style[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export const html = (tag, attributes, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const line = ([x1, y1], [x2, y2], attributes) => svg("line", { x1, y1, x2, y2, ...attributes });
export const dot = ([cx, cy], r, attributes) => svg("circle", { cx, cy, r, ...attributes });
export const text = ([x, y], words, attributes) => svg("text", { x, y, ...attributes }, words);

export const byId = (id) => document.getElementById(id);

export const fill = (id, children) => byId(id).replaceChildren(...children);

// Left alone when unchanged, so that a screen reader does not repeat it.
export function write(id, words) {
  if (byId(id).textContent !== words) byId(id).textContent = words;
}

export function showFault(fault) {
  byId("fault").hidden = !fault;
  write("fault", fault ?? "");
}

// Gives a function that asks for `draw` at the next frame. A resize asks for it too.
export function redrawer(draw) {
  let frame = null;
  const redraw = () => {
    frame ??= requestAnimationFrame(() => {
      frame = null;
      draw();
    });
  };
  addEventListener("resize", redraw);
  return redraw;
}

// A narrow page has no headings, so each cell carries its own.
export const cell = (heading, ...children) => html("td", { "data-heading": heading }, ...children);

export const isScrolled = (id) => byId(id).closest(".scrolls").scrollTop > 0;

// The rows have a `data-id`. Those that a reader has scrolled to stay where they are, and those
// that are unchanged are left alone, with any selection or focus in them.
export function fillRows(id, fresh) {
  const body = byId(id), box = body.closest(".scrolls");
  const topOf = (row) => row.getBoundingClientRect().top;
  const read = isScrolled(id) && [...body.rows].find((row) => topOf(row) >= topOf(box));
  const top = read && topOf(read), old = new Map([...body.rows].map((row) => [row.dataset.id, row]));
  const rows = fresh.map((row) => (row.isEqualNode(old.get(row.dataset.id)) ? old.get(row.dataset.id) : row));
  for (const row of old.values()) if (!rows.includes(row)) row.remove();
  rows.forEach((row, index) => row === body.rows[index] || body.insertBefore(row, body.rows[index]));
  const same = read && rows.find((row) => row.dataset.id === read.dataset.id);
  if (same) box.scrollTop += topOf(same) - top;
}

// Twelve hues 30 degrees apart, dealt so that neighbouring classes lie far apart.
export function colourOf(label, classes) {
  const index = classes.indexOf(label);
  const hue = (300 + index * 150 + Math.floor(index / 12) * 11) % 360;
  return index < 0 ? "var(--faint)" : `oklch(var(--lightness) 0.16 ${hue})`;
}

export const NAME_HEIGHT = 16;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "600 13px system-ui, sans-serif"; // As `.source text` in style.css.
export const widthOf = (name) => ruler.measureText(name).width;

// As much of a name as fits, or nothing if that is too little to read.
export function fitted(name, width) {
  const letters = [...name];
  if (widthOf(name) <= width) return name;
  while (letters.length && widthOf(`${letters.join("")}…`) > width) letters.pop();
  return letters.length < 2 ? "" : `${letters.join("")}…`;
}

// Gives a function that centres a name at a place, or whole lines on if others are in the way.
export function namePlacer() {
  const taken = [];
  return ([x, y], name, step, attributes) => {
    const reach = widthOf(name) / 2 + 2;
    const isHit = (other) =>
      Math.abs(other.x - x) < other.reach + reach && Math.abs(other.y - y) < NAME_HEIGHT;
    while (taken.some(isHit)) y += step * NAME_HEIGHT;
    taken.push({ x, y, reach });
    return text([x, y], name, attributes);
  };
}

export const degrees = (angle) => (angle === null ? "–" : `${Math.round(angle)}°`);

export const timeOfDay = (utc) =>
  html("time", { title: utc }, new Date(utc).toLocaleTimeString([], { hourCycle: "h23" }));

export function clock(seconds) {
  const two = (number) => String(Math.floor(number) % 60).padStart(2, "0");
  const minutes = seconds < 3600
    ? Math.floor(seconds / 60)
    : `${Math.floor(seconds / 3600)}:${two(seconds / 60)}`;
  return `${minutes}:${two(seconds)}`;
}
