// The control for tags: the row's own, to keep or change, and a search among all.
import { answerOfKey, classOfKey, guidance, hotkeys, matches, MOST_SHOWN, reset } from "./choices.js";
import { $, element, keyed } from "./dom.js";

let all, given, chosen, onchoice;
let listed = [];
let selected = -1;

function toggle(tag) {
  if (!chosen.delete(tag)) chosen.add(tag);
  if ($("search").value) {
    $("search").value = "";
    search();
  } else {
    selected = -1; // so that Enter saves
    draw();
  }
  if (matchMedia("(hover: hover)").matches) $("search").focus({ preventScroll: true });
}

const save = () => onchoice({ name: JSON.stringify([...chosen]), edited: true });

function search() {
  const typed = $("search").value.trim();
  listed = typed ? matches(all, typed).map(({ name }) => name) : all.slice(0, MOST_SHOWN);
  selected = typed && listed.length ? 0 : -1;
  $("choices").scrollTop = 0;
  draw();
}

function chip(tag) {
  const className = `tag ${!chosen.has(tag) ? "gone" : given?.includes(tag) ? "" : "new"}`;
  const title = chosen.has(tag) ? "Remove this tag" : "Put this tag back";
  return element("button", { className, title, ariaPressed: chosen.has(tag), onclick: () => toggle(tag) }, element("bdi", {}, tag));
}

function savingWords() {
  const isKept = given?.length === chosen.size && given.every((tag) => chosen.has(tag));
  if (!chosen.size) return isKept ? "Right: no tag applies" : "Save with no tag";
  return isKept ? "These tags are right" : "Save the changed tags";
}

function draw() {
  const shown = [...new Set([...(given ?? []), ...chosen])];
  const heading = given === null ? "This row has no label. Which tags apply?" : given.length ? "Is any tag missing or extra?" : "This row has no tags. Is any missing?";
  $("label").replaceChildren(element("small", {}, heading), ...shown.map(chip));
  const saving = keyed("Enter", savingWords(), save, "main");
  saving.firstChild.style.visibility = selected < 0 && !$("search").value ? "" : "hidden";
  $("acts").replaceChildren(saving);
  const keys = $("search").value ? new Map() : hotkeys();
  const options = listed.map((tag, at) => {
    const caps = [keys.get(tag), at === selected && "Enter"].filter(Boolean).map((cap) => element("kbd", {}, cap));
    const words = element("span", {}, chosen.has(tag) && "✓ ", element("bdi", {}, tag), guidance(tag) && element("small", {}, guidance(tag)));
    const properties = { id: `choice-${at}`, role: "option", ariaSelected: at === selected, ariaChecked: chosen.has(tag), onclick: () => toggle(tag) };
    return element("div", properties, ...caps, words);
  });
  const unlisted = !$("search").value && all.length - listed.length;
  const note = options.length ? unlisted > 0 && `Type to find the other ${unlisted} tags.` : "No tag has such a name.";
  $("choices").replaceChildren(...options, ...(note ? [element("small", {}, note)] : []));
  $("search").setAttribute("aria-activedescendant", options[selected]?.id ?? "");
  options[selected]?.scrollIntoView({ block: "nearest" });
}

export const tags = {
  offer(state, row, choose) {
    [all, given, onchoice] = [state.classes, row.label, choose];
    chosen = new Set(row.fix ?? given);
    reset(state, choose, "Type to add or remove a tag");
    Object.assign($("label"), { hidden: false, className: "tags" });
    $("acts").hidden = false;
    search();
  },
  isTyping: () => !!$("search").value,
  oninput: search,
  move(by) {
    selected = Math.max($("search").value ? 0 : -1, Math.min(listed.length - 1, selected + by));
    draw();
  },
  clear() {
    $("search").value = "";
    search();
  },
  actFor({ key }) {
    if (key === "Enter" && listed[selected] !== undefined) return () => toggle(listed[selected]);
    if (tags.isTyping()) return key === "Enter" && (() => {});
    if (key === "Enter") return save;
    if (answerOfKey(key)) return () => onchoice({ name: answerOfKey(key) });
    return all.includes(classOfKey(key)) && (() => toggle(classOfKey(key)));
  },
};
