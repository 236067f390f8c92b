// The classes to choose from: their keys, the search, and the two answers that name none.
import { $, element, overflows, say } from "./dom.js";

const DIGITS = [..."1234567890"];
const SLIP = 5; // the rank from which a name matches only nearly
export const MOST_SHOWN = 200;
const OTHERS = new Map([
  ["(unclear)", { text: "Can't judge", key: "?" }],
  ["(no class)", { text: "None of these classes", key: "!" }],
]);
const VERDICTS = new Map([
  ["(right)", "Right"],
  ["(wrong)", "Wrong, with no fix"],
]);
let state, suggested, onchoice; // as they were last offered
let choices = [];
let selected = -1;

export const wording = (name) => OTHERS.get(name)?.text ?? VERDICTS.get(name) ?? name;
const squashed = (text) => text.normalize("NFKD").replace(/[\p{M}\p{Pd}\s_'’]/gu, "").toLowerCase();

// Up to ten classes get a key each, and a class named by a digit gets that digit. An added class moves no key.
export function hotkeys() {
  const own = state.classes.slice(0, state.classes.length - state.added);
  const keys = new Map([...OTHERS].map(([name, { key }]) => [name, key]));
  if (own.length > DIGITS.length || own.some((name) => /^\d./.test(name))) return keys;
  const free = DIGITS.filter((digit) => !own.includes(digit));
  for (const name of state.classes) keys.set(name, own.includes(name) && DIGITS.includes(name) ? name : free.shift());
  return keys;
}

export const answerOfKey = (key) => state.others.find(({ name }) => OTHERS.get(name).key === key)?.name;
export const classOfKey = (key) => [...hotkeys()].find(([, own]) => own === key)?.[0];
export const guidance = (name) => (Object.hasOwn(state.guidance, name) ? state.guidance[name] : "");

// The fewest slips of the keyboard that turn the query into a part of the text. Swapped neighbours are one slip.
function slips(query, text) {
  const table = [Array(text.length + 1).fill(0)];
  for (let q = 1; q <= query.length; q++) {
    const line = (table[q] = [q]);
    for (let t = 1; t <= text.length; t++) {
      const isSwapped = q > 1 && query[q - 1] === text[t - 2] && query[q - 2] === text[t - 1];
      const replaced = table[q - 1][t - 1] + (query[q - 1] !== text[t - 1]);
      line[t] = Math.min(table[q - 1][t] + 1, line[t - 1] + 1, replaced, isSwapped ? table[q - 2][t - 2] + 1 : q);
    }
  }
  return Math.min(...table[query.length]);
}

const isNearly = (word, text) => slips(word, text) <= (/\d/.test(word) ? 0 : (word.length >= 4) + (word.length >= 9));

// Lower is better: the very name, its start, its words in any order, the words of its guidance, and last a slip.
function rank(name, typed) {
  const query = squashed(typed);
  const words = typed.split(/[\p{Pd}\s_]+/u).map(squashed);
  const ways = state.others.find((other) => other.name === name)?.words.map(squashed);
  if (ways?.includes(query)) return 1.5;
  if (ways) return query.length > 2 && ways.some((way) => way.startsWith(query)) ? 4.5 : null;
  const own = squashed(name);
  const holds = (text) => words.every((word) => text.includes(word));
  const tests = [name === typed, own === query, own.startsWith(query), holds(own), holds(own + squashed(guidance(name)))];
  if (tests.includes(true)) return tests.indexOf(true);
  return words.every((word) => isNearly(word, own)) ? SLIP + slips(query, own) / 100 : null;
}

export function matches(names, typed) {
  const ranked = names.map((name) => ({ name, rank: rank(name, typed) })).filter(({ rank }) => rank !== null);
  const exact = ranked.filter(({ rank }) => rank < SLIP);
  return (exact.length ? exact : ranked).sort((a, b) => a.rank - b.rank).slice(0, MOST_SHOWN);
}

function search() {
  const typed = $("search").value.trim();
  if (typed) {
    choices = matches([...state.classes, ...OTHERS.keys()], typed);
    selected = choices.length ? 0 : -1; // a new class is never selected for you
    if (state.sample && !(choices[0]?.rank < 2)) choices.push({ name: typed, isNew: true });
  } else {
    const first = hotkeys().size > OTHERS.size ? null : suggested;
    choices = [...state.classes].sort((a, b) => (b === first) - (a === first)).slice(0, MOST_SHOWN).map((name) => ({ name }));
    selected = choices.findIndex(({ name }) => name === suggested);
  }
  $("choices").scrollTop = 0;
  draw();
  fit();
}

// The roomiest layout that shows every class. The last shows the guidance of one class at a time.
function fit() {
  const layouts = ["", "paired", "brief"];
  const lay = (layout) => {
    $("choices").className = layout;
    $("guide").hidden = layout !== "brief" || !Object.keys(state.guidance).length;
    return !overflows("choices");
  };
  if ($("search").value) return lay("");
  $("work").classList.remove("wide-panel");
  if (!layouts.some(lay)) {
    $("work").classList.add("wide-panel");
    if (overflows("row")) $("work").classList.remove("wide-panel");
  }
  $(`choice-${selected}`)?.scrollIntoView({ block: "nearest" });
}

function explain(choice) {
  $("guide").textContent = choice && guidance(choice.name) ? `${choice.name}: ${guidance(choice.name)}` : "For a class's guidance, point at it or type its name.";
}

function draw() {
  const keys = $("search").value ? new Map() : hotkeys();
  const options = choices.map((choice, at) => {
    const caps = [keys.get(choice.name), at === selected && "Enter"].filter(Boolean).map((cap) => element("kbd", {}, cap));
    const name = element("bdi", {}, choice.isNew ? `Add “${choice.name}” as a new class…` : wording(choice.name));
    const words = element("span", {}, name, guidance(choice.name) && element("small", {}, guidance(choice.name)));
    const properties = { id: `choice-${at}`, role: "option", ariaSelected: at === selected, onclick: () => onchoice(choice), onpointerenter: () => explain(choice) };
    return element("div", properties, ...caps, words);
  });
  const hidden = !$("search").value && state.classes.length - choices.length;
  const note = options.length ? hidden > 0 && `Type to find the other ${hidden} classes.` : "No class has such a name.";
  $("choices").replaceChildren(...options, ...(note ? [element("small", {}, note)] : []));
  $("search").setAttribute("aria-activedescendant", options[selected]?.id ?? "");
  options[selected]?.scrollIntoView({ block: "nearest" });
  explain(choices[selected]);
}

function move(by) {
  selected = Math.max(0, Math.min(choices.length - 1, selected + by));
  draw();
}

// What every control starts from: an empty field, and the answers that give no label.
export function reset(newState, choose, question) {
  [state, onchoice] = [newState, choose];
  $("others").replaceChildren(...state.others.map(({ name, effect }) => {
    const title = element("span", {}, element("kbd", {}, OTHERS.get(name).key), wording(name));
    return element("button", { onclick: () => choose({ name }), title: effect }, title, element("small", {}, effect));
  }));
  Object.assign($("search"), { value: "", placeholder: question, ariaLabel: question });
  say("invalid", "");
}

export const classes = {
  offer(newState, row, choose) {
    reset(newState, choose, "Which class is it? Type to search");
    suggested = row.suggested;
    search();
  },
  // A row is shown before the last answer is saved, and so before the class that it added is known.
  update(newState) {
    const isChanged = newState.classes.join("\n") !== state.classes.join("\n");
    state = newState;
    if (isChanged) search();
  },
  isTyping: () => !!$("search").value,
  oninput: search,
  move,
  actFor({ key }) {
    if (key === "Enter") return () => choices[selected] && onchoice(choices[selected]);
    return !classes.isTyping() && classOfKey(key) !== undefined && (() => onchoice({ name: classOfKey(key) }));
  },
};
