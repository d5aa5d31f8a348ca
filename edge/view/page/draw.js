// Everything on the page is made here, so that a label or a name can only ever be text.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    // The page's policy forbids a style attribute, but not the style property.
    if (name === "color") node.style.color = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export const html = (tag, attributes, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const byId = (id) => document.getElementById(id);

export const fill = (id, children) => byId(id).replaceChildren(...children);

// Left alone when unchanged, so that a screen reader does not repeat it.
export function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// Twelve hues 30 degrees apart, dealt so that neighbouring classes lie far apart.
export function colourOf(label, classes) {
  const index = classes.indexOf(label);
  const hue = (300 + index * 150 + Math.floor(index / 12) * 11) % 360;
  return index < 0 ? "var(--faint)" : `oklch(var(--lightness) 0.16 ${hue})`;
}

export function shortened(text, most) {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
}

export const degrees = (angle) => (angle === null ? "–" : `${Math.round(angle)}°`);

export function clock(seconds) {
  const two = (number) => String(Math.floor(number) % 60).padStart(2, "0");
  const minutes = seconds < 3600
    ? Math.floor(seconds / 60)
    : `${Math.floor(seconds / 3600)}:${two(seconds / 60)}`;
  return `${minutes}:${two(seconds)}`;
}
