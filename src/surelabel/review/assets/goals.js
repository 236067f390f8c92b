// The choice of a goal: what each would cost, and the one that the person takes.
import { $, count, element, say } from "./dom.js";
import { link, send } from "./link.js";

const STARTLED = 1000; // milliseconds in which a key or a click was still meant for a row
const KINDS = [
  { relabel: false, title: "Only people change labels" },
  { relabel: true, title: "The model may change labels too", note: "Nobody sees most of those changes, but the goal covers them." },
];
let drawn = ""; // the offers on screen
let was = null; // the job's goal when they were drawn
let picked = null;
let deafUntil = 0;

const percent = (share) => `${+(100 * share).toPrecision(4)}%`;
const same = (one, other) => one.target === other.target && one.relabel === other.relabel;
const isDeaf = () => performance.now() < deafUntil;

export function goalWords({ target, relabel }, promised) {
  const parts = [target !== null && `at most ${percent(target)} wrong`, promised];
  return `Goal: ${parts.filter(Boolean).join("; ")}${relabel ? ", and the model may change labels" : ""}.`;
}

function choice(offer) {
  const { target, most_wrong, checks, low, high, time } = offer;
  const onchange = () => (picked = offer);
  const input = element("input", { type: "radio", name: "goal", checked: same(offer, picked), onchange });
  const rows = `${count(most_wrong)} ${most_wrong === 1 ? "row" : "rows"}${same(offer, was) ? " · the present goal" : ""}`;
  const goal = element("span", {}, element("b", {}, `At most ${percent(target)} wrong`), element("small", {}, rows));
  const range = [low < high && `likely ${count(low)} to ${count(high)}`, time].filter(Boolean).join(" · ");
  const cost = element("span", {}, `About ${count(checks)} more ${checks === 1 ? "check" : "checks"}`, element("small", {}, range));
  return element("label", {}, input, goal, cost);
}

function draw({ offers, goal, caution, promised, emptying }) {
  const wanted = JSON.stringify([offers, goal, emptying]);
  say("promised", promised && `Each goal includes your promises: ${promised}.`);
  say("caution", caution);
  if (wanted === drawn) return;
  drawn = wanted;
  was = goal;
  picked = offers.find((offer) => picked && same(offer, picked)) ?? goal;
  $("offers").replaceChildren(...KINDS.map(({ relabel, title, note }) => {
    const choices = offers.filter((offer) => offer.relabel === relabel).map(choice);
    const legend = element("legend", {}, title, note && element("small", {}, note));
    const warning = relabel && emptying ? [element("p", { id: "emptying", className: "fault small" }, emptying)] : [];
    return element("fieldset", { hidden: !choices.length }, legend, ...warning, ...choices);
  }));
  $("offers").querySelector(":checked")?.focus();
}

export function openGoals() {
  drawn = "";
  picked = null;
  $("options").showModal();
  showGoals();
}

// It opens by itself when the work stops for the choice, and closes when there is none to make.
export function showGoals() {
  const { state, outbox } = link;
  const mustChoose = state.choosing && !outbox.length;
  const wasForced = $("leave-goals").hidden;
  if (!state.offers.length || ($("options").open && wasForced && !state.choosing)) return closeGoals();
  if ($("options").open) {
    $("leave-goals").hidden = state.choosing;
    draw(state);
  } else if (mustChoose && !document.querySelector("dialog[open]")) {
    deafUntil = performance.now() + STARTLED;
    openGoals();
  }
}

function closeGoals() {
  $("leave-goals").hidden = false;
  $("options").close();
}

function aim() {
  closeGoals();
  send("goal", { goal: { target: picked.target, relabel: picked.relabel }, was });
}

$("aim").onclick = aim;
$("options").addEventListener("click", (event) => {
  if (!isDeaf()) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
$("options").onkeydown = (event) => {
  event.stopPropagation(); // the dialog may close, and the key must not answer the row behind it
  if (isDeaf() || (event.key === "Enter" && event.repeat) || (event.key === "Escape" && link.state.choosing)) {
    event.preventDefault();
  } else if (event.key === "Enter" && event.target.tagName !== "BUTTON") {
    event.preventDefault();
    aim();
  }
};
