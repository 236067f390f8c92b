// The control for a text: it is shown beside its row, and is right, wrong, or edited.
import { answerOfKey, reset } from "./choices.js";
import { $, element, keyed, say } from "./dom.js";

let row, nested, onchoice;
let acts = new Map(); // by key

function showActs(editing, ...offered) {
  acts = new Map(offered.map(([key, , act]) => [key, act]));
  $("acts").replaceChildren(...offered.map(([key, words, act]) => keyed(key, words, act)));
  $("edit").hidden = !editing;
  $("label").hidden = editing;
  say("invalid", "");
}

function judge() {
  const verdict = (name) => () => onchoice({ name });
  if (row.label === null) showActs(false, ["1", "It needs none", verdict("(right)")], ["2", "It needs one", verdict("(wrong)")], ["3", "Write one", edit]);
  else showActs(false, ["1", "Right", verdict("(right)")], ["2", "Wrong, with no fix", verdict("(wrong)")], ["3", "Edit", edit]);
  document.activeElement?.blur();
}

function edit() {
  showActs(true, ["Ctrl Enter", "Save the edit", save], ["Esc", "Go back", judge]);
  $("edit").focus();
}

function faultIn(text) {
  if (!text.trim()) return "This is empty. To leave the row without a label, go back and call it wrong.";
  try {
    if (nested) JSON.parse(text);
  } catch (error) {
    return `This isn't JSON, as the labels are. ${error.message}`;
  }
}

function save() {
  const fault = faultIn($("edit").value);
  say("invalid", fault);
  if (!fault) onchoice({ name: $("edit").value, edited: true });
}

export const texts = {
  offer(state, newRow, choose) {
    [row, nested, onchoice] = [newRow, state.kind.nested, choose];
    reset(state, choose, "");
    const form = nested ? "nested" : "";
    const label = row.label !== null && element("div", { className: `text ${form}` }, row.label);
    $("label").replaceChildren(...[element("small", {}, label ? "Is this label right?" : "This row has no label."), label].filter(Boolean));
    $("label").scrollTop = 0;
    Object.assign($("edit"), { value: row.fix ?? row.label ?? "", className: form });
    $("search").hidden = $("choices").hidden = true;
    $("acts").hidden = false;
    judge();
  },
  isTyping: () => !$("edit").hidden,
  clear: judge,
  actFor({ key, ctrlKey, metaKey }) {
    if (texts.isTyping()) return key === "Enter" && (ctrlKey || metaKey) && save;
    return answerOfKey(key) ? () => onchoice({ name: answerOfKey(key) }) : acts.get(key);
  },
};
