// The checking page. An answer shows the row that was loaded ahead at once, and is saved meanwhile.
import { openList } from "./answers.js";
import { classes, wording } from "./choices.js";
import { $, count, element, overflows, say } from "./dom.js";
import { goalWords, openGoals, showGoals } from "./goals.js";
import { link, request, send, storage, talk } from "./link.js";
import { numbers } from "./numbers.js";
import { tags } from "./tags.js";
import { texts } from "./texts.js";

// A control has offer, isTyping and actFor. It may have update, oninput, move for the arrows, and clear for Escape.
const CONTROLS = { class: classes, number: numbers, tags, text: texts };
const control = () => CONTROLS[link.state.kind.name];

const DOUBLE_CLICK = 400; // milliseconds in which a repeat can't be meant for the new row
const DOUBLE_PRESS = 150;
const LONG = 120; // characters of a text that gets the row's whole width
const ROOMY = 520; // pixels of a row's card, from which its fields may stand in two columns
let shown = null; // the row on screen
let shownAt = 0;
let wanted = null; // the row that an answer would be for
let changing = null; // an answered row that was opened from the list
const offered = new Set(); // the names of a finished job's files
let lastPress = {};
let settling; // the timer that ends the pause after a click

// The row to answer: none while an act that may change it is on its way.
function currentRow() {
  if (changing) return changing;
  if (link.outbox.some(({ path }) => path !== "answer")) return null;
  const answered = link.outbox.map(({ body }) => body.key);
  return [link.state.row, ...link.state.ahead].find((row) => row && !answered.includes(row.key)) ?? null;
}

function answer(label, edited) {
  if (!wanted) return;
  const { position, key, answer: was } = wanted;
  changing = null;
  send("answer", { position, key, label, edited, was, seconds: (performance.now() - shownAt) / 1000 });
}

function choose({ name, isNew, edited }) {
  if (!isNew) return answer(name, edited);
  const row = wanted;
  $("adding-title").textContent = `Add the class “${name}”?`;
  $("add").onclick = () => {
    $("adding").close();
    if (wanted?.key === row.key) answer(name);
  };
  $("adding").showModal();
}

function undo() {
  const last = link.outbox.at(-1);
  if (changing || $("undo").disabled || (last && last.path !== "answer")) return;
  const { position, key } = last?.body ?? link.state.undo;
  send("undo", { position, key });
}

function change(row) {
  changing = row;
  show();
}

function savingWords() {
  if (link.outbox.length) return link.trouble ? "Not saved" : "Saving…";
  return link.saved ? "✓ Saved" : "";
}

function show() {
  const { state, outbox, trouble } = link;
  const unsaved = outbox.filter(({ path }) => path === "answer").length;
  const keeping = unsaved ? ` Your last ${unsaved > 1 ? `${unsaved} answers aren't` : "answer isn't"} saved yet. Keep this page open, and it will keep trying.` : "";
  const stalled = state?.stalled ? `${state.stalled} This page goes on by itself once that is mended.` : "";
  say("problem", trouble ? trouble + keeping : `${stalled} ${link.news}`.trim());
  $("saved").textContent = savingWords();
  $("problem").className = trouble || stalled ? "unsaved" : "";
  $("saved").className = trouble ? "unsaved" : "";
  if (!state) return;
  showProgress(state);
  $("work").dataset.kind = state.kind.name;
  wanted = currentRow();
  const idle = !wanted && !outbox.length;
  $("work").hidden = idle || !(wanted || shown);
  $("work").classList.toggle("waiting", !wanted);
  $("finished").hidden = !idle || !!stalled;
  if (idle) showEnd(state);
  $("changing").hidden = !changing;
  $("earlier").textContent = changing ? `You are changing the answer “${wording(changing.answer)}”.` : "";
  $("undo").disabled = !!changing || state.choosing || !(state.undo || unsaved);
  $("skip").hidden = idle || !!changing;
  $("list").disabled = state.finished && state.ends;
  $("revisit").hidden = !state.skipped;
  if (wanted && (wanted.key !== shown?.key || wanted.answer !== shown.answer)) showRow(wanted);
  else if (wanted) control().update?.(state);
  if (!wanted && shown) shown = {};
  if (state.shared && !link.name && !$("naming").open) askName();
  showGoals();
}

function showProgress({ title, answered, skipped, to_go, to_go_is, goal, promised, emptying, offers, outlook, last, pace, time_left, people, user, skipping }) {
  $("title").textContent = title;
  say("who", link.name || user || "Your name");
  const ahead = to_go_is === "exactly" ? count(to_go) : `${to_go_is} ${count(to_go)}`;
  $("counts").textContent = `${count(answered)} checked · ${count(skipped)} skipped · ${ahead} to go`;
  const parts = [pace && `${pace.toFixed(pace < 10 ? 1 : 0)} s a row`, time_left && `about ${time_left} left`, people > 1 && `${people} checking`];
  $("pace").textContent = parts.filter(Boolean).map((part) => ` · ${part}`).join("");
  $("progress").value = answered / (answered + skipped + to_go || 1);
  $("progress").className = to_go_is === "at least" ? "unknown" : "";
  $("goal").textContent = goal ? goalWords(goal, promised) : "";
  say("shrinking", offers.length ? "" : emptying); // where there is a choice, it stands beside that
  $("forecast").textContent = outlook[0] ?? (skipped ? skipping : "");
  $("goals").hidden = !offers.length;
  $("skip").title = skipping;
  $("last").textContent = last ? `${last.name === null ? "Last row" : `Row ${last.name}`}: ${wording(last.label) ?? "skipped"}` : "";
}

function endWords({ finished, verdict, closing, choosing, goal, offers, skipped, skipping }) {
  if (finished) return [verdict, closing];
  if (choosing && goal?.target === null) return ["One moment", "Working out how many checks the promises will take…"];
  if (choosing) return ["Time to choose the goal", offers.length ? "" : "Working out what each goal would take…"];
  if (skipped) return ["Only skipped rows are left for you", `${skipping} Press “Skipped rows” to go back to them.`];
  return ["Others have the last rows", "They come to you if those pages are closed or left alone."];
}

function showEnd(state) {
  [$("verdict").textContent, $("closing").textContent] = endWords(state);
  const { remarks = [], commands = [], wary = false } = state.finished ? state : {};
  $("verdict").className = wary ? "fault" : "";
  $("remarks").replaceChildren(...remarks.map((remark) => element("p", {}, remark)));
  $("commands").replaceChildren(...commands.flatMap(([what, line]) => [element("dt", {}, what), element("dd", {}, element("code", {}, line))]));
  say("written", state.results?.words);
  for (const name of state.results?.downloads ?? []) offerFile(name);
  $("take_over").hidden = !state.held || state.choosing;
}

// It is fetched at once, since the server stops soon after the job is done.
async function offerFile(name) {
  if (offered.has(name)) return;
  offered.add(name);
  const anchor = $("downloads").appendChild(element("a", { download: name, hidden: true }, `Download ${name}`));
  try {
    const response = await request(`results/${encodeURIComponent(name)}`);
    Object.assign(anchor, { href: URL.createObjectURL(await response.blob()), hidden: !response.ok });
  } catch {
    anchor.remove(); // the page still says where the file is
  }
}

function showRow(row) {
  shown = row;
  shownAt = performance.now();
  $("name").textContent = row.name === null ? "" : `Row ${row.name}`;
  $("pictures").replaceChildren(
    ...row.pictures.map((src) => element("img", { src, alt: "The row's image" })),
    ...row.faults.map((fault) => element("p", { className: "fault" }, `${fault} If the row can't be judged without it, answer “Can't judge”.`)),
  );
  const fields = row.fields.length + row.pictures.length + row.faults.length ? row.fields : [["", "This row has nothing to show."]];
  $("fields").replaceChildren(...fields.flatMap(([name, text]) => {
    const properties = { className: text.length > LONG ? "long" : "" };
    return [element("dt", properties, name), element("dd", properties, text)];
  }));
  $("fields").className = fields.length === 1 ? "single" : "";
  $("work").classList.remove("wide-panel");
  if (fields.length > 1 && $("row").clientWidth > ROOMY && overflows("row")) $("fields").className = "paired";
  Object.assign($("votes"), { hidden: !row.votes.length, open: false });
  $("cast").replaceChildren(...row.votes.map(([who, label]) => element("li", {}, element("bdi", {}, who), ": ", element("b", {}, label))));
  $("row").scrollTop = 0;
  const isJudged = "label" in row; // its control shows the label
  $("keep").hidden = row.given === null || isJudged;
  $("opinion").hidden = row.given === null || (isJudged && !row.suggested);
  $("opinion").replaceChildren("Given: ", element("b", {}, row.given));
  if (row.p_wrong !== undefined) {
    $("opinion").append(` (${Math.min(99, Math.round(100 * row.p_wrong))}% likely wrong).`);
    if (row.suggested !== null && row.suggested !== row.given) $("opinion").append(" Suggested: ", element("b", {}, row.suggested));
  }
  control().offer(link.state, row, choose);
  $("scroll").hidden = !overflows("row");
  if (matchMedia("(hover: hover)").matches) $("search").focus({ preventScroll: true }); // a phone's keyboard would hide the row
}

function askName() {
  $("person").value = link.name ?? link.state.user;
  $("naming").showModal();
}

function keepName() {
  storage("localStorage").setItem("name", (link.name = $("person").value.trim()));
  $("naming").close();
  show();
  talk();
}

function movementFor({ key, shiftKey, target }) {
  const scroll = (by) => () => $("row").scrollBy(0, by * $("row").clientHeight);
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  const leap = { PageDown: 1, PageUp: -1 }[key];
  if (target === $("edit")) return null;
  if (step) return shiftKey || target === $("row") || !control().move ? scroll(step / 5) : () => control().move(step);
  return leap && scroll(0.9 * leap);
}

function actFor(event) {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  const empty = !control().isTyping();
  if (ctrlKey || metaKey || altKey) return empty ? key === "z" && undo : wanted && target === $("edit") && control().actFor(event);
  if (empty && key === "ArrowLeft") return undo;
  if (!wanted || (target.tagName === "BUTTON" && [" ", "Enter"].includes(key))) return null;
  if (key === "Escape") return empty ? () => change(null) : control().clear ?? (() => control().offer(link.state, wanted, choose));
  if (empty && key === "ArrowRight") return !changing && $("skip").onclick;
  if (empty && key === " ") return !(target === $("row") && $("keep").hidden) && $("keep").onclick;
  return control().actFor(event);
}

document.addEventListener("keydown", (event) => {
  if (!link.state || event.isComposing || document.querySelector("dialog[open]")) return;
  const movement = wanted && movementFor(event);
  const act = actFor(event);
  if (movement || act) event.preventDefault();
  else if (event.key.length === 1 && event.key !== " " && !event.ctrlKey && !event.metaKey && $("edit").hidden) $("search").focus();
  if (movement) movement();
  if (act && !event.repeat && !(event.key === lastPress.key && event.timeStamp - lastPress.timeStamp < DOUBLE_PRESS)) act();
  lastPress = event;
});

// The second click of a double click would land on the next row.
document.addEventListener("click", (event) => {
  if (!event.detail || !event.target.closest("#work button, [role=option], #skip, #undo, #add, #lines button")) return;
  if (event.detail > 1) return event.stopPropagation();
  if (control() === tags && event.target.closest("#label, #choices")) return; // the row stays
  document.body.className = "settling";
  clearTimeout(settling);
  settling = setTimeout(() => (document.body.className = ""), DOUBLE_CLICK);
}, { capture: true });

// A clicked button would keep the focus, and Space would press it again.
document.addEventListener("click", (event) => event.detail && event.target.closest("main button")?.blur(), { capture: true });

for (const button of document.querySelectorAll(".close")) button.onclick = () => button.closest("dialog").close();
$("search").oninput = () => control().oninput();
$("undo").onclick = undo;
$("skip").onclick = () => answer(null);
$("keep").onclick = () => wanted && !$("keep").hidden && answer(wanted.given);
$("cancel").onclick = () => change(null);
$("list").onclick = () => openList(change);
$("revisit").onclick = () => send("revisit");
$("take_over").onclick = () => send("take_over");
$("explain").onclick = () => ($("explain").ariaExpanded = $("others").classList.toggle("explained"));
$("goals").onclick = openGoals;
$("who").onclick = askName;
$("named").onclick = keepName;
$("person").onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  event.stopPropagation(); // the dialog closes, and the key must not answer the row behind it
  keepName();
};
link.onchange = show;
talk();
