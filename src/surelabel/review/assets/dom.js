// The data's text only ever becomes text nodes.
export const $ = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en");

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const keyed = (key, words, onclick, className = "") => element("button", { onclick, className }, element("kbd", {}, key), words);

export const overflows = (id) => $(id).scrollHeight > $(id).clientHeight + 1;

export function say(id, text) {
  $(id).textContent = text || "";
  $(id).hidden = !text;
}
