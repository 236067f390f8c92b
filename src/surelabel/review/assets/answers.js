// The list of answers, each open to change.
import { wording } from "./choices.js";
import { $, count, element } from "./dom.js";
import { request } from "./link.js";

let latest = 0;

async function fetched(path, query) {
  try {
    return await (await request(path, null, query)).json();
  } catch {
    $("found").textContent = "That couldn't be loaded. Is the command still running?";
  }
}

async function load(start, change) {
  const ticket = ++latest;
  const found = await fetched("answers", { search: $("find").value, start });
  if (!found || ticket !== latest) return;
  if (!start) $("lines").replaceChildren();
  $("lines").append(...found.answers.map((answer) => line(answer, change)));
  $("found").textContent = found.count ? `${count(found.count)} in all, newest first. Choose one to change it.` : "None.";
  $("more").hidden = $("lines").children.length >= found.count;
}

function line({ position, name, answer, by, text, pictures }, change) {
  const about = [name !== null && `Row ${name}`, by && `by ${by}`].filter(Boolean).join(", ");
  const words = [element("b", {}, wording(answer)), element("span", { className: "text" }, text), element("small", {}, about)];
  const onclick = async () => {
    const row = await fetched(`rows/${position}`);
    if (!row) return;
    $("answers").close();
    change(row);
  };
  return element("button", { onclick }, ...pictures.map((src) => element("img", { src, alt: "" })), element("span", {}, ...words));
}

export function openList(change) {
  $("find").value = "";
  $("find").oninput = () => load(0, change);
  $("more").onclick = () => load($("lines").children.length, change);
  $("lines").replaceChildren();
  $("answers").showModal();
  load(0, change);
}
