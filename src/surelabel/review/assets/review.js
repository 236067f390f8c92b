// The review page. The server holds all state, and the data's text only ever becomes text nodes.
const $ = (id) => document.getElementById(id);
const DIGITS = [..."1234567890"];
const MOST_SHOWN = 200;
const MEANINGS = { __proto__: null, "(unclear)": "Unclear: nobody can tell", "(no class)": "No class fits" };
let state = null;
let choices = [];
let selected = -1;
let busy = false;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// Keys pressed while an answer is being saved are dropped: they were meant for a row not yet seen.
async function send(action, body) {
  if (busy) return;
  busy = true;
  try {
    const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    state = await (await fetch(`/api/${action}`, body && post)).json();
    $("search").value = "";
    show();
  } catch {
    complain("The server isn't running, so that wasn't saved. Earlier answers are safe. Run the command again.");
  } finally {
    busy = false;
  }
}

const answer = (label) => state.row && send("answer", { position: state.row.position, label });

function complain(text) {
  $("problem").textContent = text;
  $("problem").hidden = !text;
}

// Up to ten classes get a key each. A class named by a digit gets that digit.
function hotkeys() {
  if (state.classes.length > DIGITS.length) return new Map();
  const free = DIGITS.filter((digit) => !state.classes.includes(digit));
  if (state.classes.some((name) => /^\d./.test(name))) return new Map();
  return new Map(state.classes.map((name) => [name, DIGITS.includes(name) ? name : free.shift()]));
}

function show() {
  const { row, last, answered, skipped, waiting, outlook } = state;
  complain(state.problem || state.notice);
  $("title").textContent = state.title;
  $("counts").textContent = `${answered} checked · ${skipped} skipped · ${waiting.toLocaleString("en")} to go`;
  $("progress").value = (answered + skipped) / (answered + skipped + waiting || 1);
  $("work").hidden = $("skip").hidden = !row;
  $("finished").hidden = !!row;
  $("closing").textContent = state.closing;
  $("verdict").textContent = state.finished ? "All done" : "Only skipped rows are left";
  $("outlook").hidden = !outlook.length;
  $("forecast").textContent = outlook[0] ?? "";
  $("goals").hidden = outlook.length < 2;
  $("options").replaceChildren(...outlook.slice(1).map((line) => element("li", line)));
  $("undo").disabled = !last;
  $("revisit").hidden = !skipped;
  $("keep").hidden = row?.given == null;
  $("last").textContent = last ? `Row ${last.name}: ${last.label ?? "skipped"}` : "";
  $("advice").textContent = state.advice;
  if (row) showRow(row);
}

function showRow(row) {
  $("name").textContent = row.name === null ? "" : `Row ${row.name}`;
  $("pictures").replaceChildren(...row.pictures.map((src) => Object.assign(new Image(), { src, alt: "The row's image" })));
  const fields = row.fields.length || row.pictures.length ? row.fields : [["", "This row has nothing to show."]];
  $("fields").replaceChildren(...fields.flatMap(([name, text]) => [element("dt", name), element("dd", text)]));
  $("fields").className = fields.length === 1 ? "single" : "";
  $("row").scrollTop = 0;
  $("opinion").hidden = row.given === null;
  $("opinion").replaceChildren("Given: ", element("b", row.given));
  if (row.p_wrong !== undefined) {
    $("opinion").append(` (${Math.min(99, Math.round(100 * row.p_wrong))}% likely wrong).`);
    if (row.suggested !== row.given) $("opinion").append(" Suggested: ", element("b", row.suggested));
  }
  $("search").focus({ preventScroll: true });
  search();
}

function search() {
  const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replace(/[\s_]+/g, " ").trim().toLowerCase();
  const typed = $("search").value.trim();
  const query = plain(typed);
  const rank = (name) => (name === typed ? 0 : plain(name) === query ? 1 : plain(name).startsWith(query) ? 2 : 3);
  const names = [...state.classes, ...state.others].filter((name) => query.split(" ").every((word) => plain(name).includes(word)));
  const suggested = state.row.suggested;
  if (query) names.sort((a, b) => rank(a) - rank(b));
  else if (!hotkeys().size) names.sort((a, b) => (b === suggested) - (a === suggested));
  choices = names.slice(0, MOST_SHOWN).map((name) => ({ name, text: MEANINGS[name] ?? name }));
  selected = query ? (names.length ? 0 : -1) : names.indexOf(suggested);
  // A new class is never selected for you, so that a slip of the keys can't make one.
  if (query && state.sample && !names.some((name) => rank(name) < 2)) choices.push({ name: typed, text: `New class: ${typed}` });
  showChoices();
}

function showChoices() {
  const keys = $("search").value ? new Map() : hotkeys();
  const options = choices.map(({ name, text }, at) => {
    const key = at === selected ? "Enter" : null;
    const option = element("div", ...[keys.get(name), key].filter(Boolean).map((cap) => element("kbd", cap)), element("bdi", text));
    option.setAttribute("role", "option");
    option.setAttribute("aria-selected", at === selected);
    option.onclick = () => answer(name);
    return option;
  });
  $("choices").replaceChildren(...options);
  options[selected]?.scrollIntoView({ block: "nearest" });
}

function actionFor(event) {
  const move = (by) => () => {
    selected = Math.max(0, Math.min(choices.length - 1, selected + by));
    showChoices();
  };
  const empty = !$("search").value;
  if (event.ctrlKey || event.metaKey || event.altKey) return empty && event.key === "z" ? $("undo").onclick : null;
  if (empty && event.key === "ArrowLeft") return $("undo").onclick;
  if (!state.row || (event.target.tagName === "BUTTON" && [" ", "Enter"].includes(event.key))) return null;
  const always = {
    ArrowDown: move(1),
    ArrowUp: move(-1),
    Enter: () => selected >= 0 && answer(choices[selected].name),
    Escape: show,
  };
  if (always[event.key] || !empty) return always[event.key];
  if (event.key === "ArrowRight") return $("skip").onclick;
  if (event.key === " ") return $("keep").onclick;
  const hit = [...hotkeys()].find(([, key]) => key === event.key);
  return hit && (() => answer(hit[0]));
}

document.addEventListener("keydown", (event) => {
  if (!state || event.isComposing) return;
  if (event.key === "Escape") $("search").value = "";
  const action = actionFor(event);
  if (!action) {
    if (event.key.length === 1 && event.key !== " " && !event.ctrlKey && !event.metaKey) $("search").focus();
    return;
  }
  event.preventDefault();
  if (!event.repeat || ["ArrowUp", "ArrowDown"].includes(event.key)) action(); // a held key answers once
});
$("search").oninput = search;
$("undo").onclick = () => send("undo", {});
$("skip").onclick = () => answer(null);
$("keep").onclick = () => state.row.given !== null && answer(state.row.given);
$("revisit").onclick = () => send("revisit", {});
send("state");
