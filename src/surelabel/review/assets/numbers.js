// The control for a number: a field, and on a short scale a digit for each step.
import { answerOfKey, reset } from "./choices.js";
import { $, element, keyed, say } from "./dom.js";

const NUMBER = /^[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?$/i;
const THOUSANDS = /^[-+−]?[1-9]\d{0,2},\d{3}$/;
let scale, onchoice;

function save() {
  const typed = $("search").value.trim().normalize("NFKC");
  if (THOUSANDS.test(typed)) say("invalid", `Write ${typed.replace(",", "")} or ${typed.replace(",", ".")}.`);
  else if (NUMBER.test(typed)) onchoice({ name: typed, edited: true });
  else say("invalid", "Type a number such as 12 or -0.5, with no unit.");
}

export const numbers = {
  offer(state, row, choose) {
    [scale, onchoice] = [state.kind.scale, choose];
    reset(state, choose, scale.length ? "For another number, type + first" : "What is the true number?");
    $("choices").replaceChildren(...scale.map((step) => {
      const onclick = () => choose({ name: String(step) });
      return element("div", { role: "option", onclick }, element("kbd", {}, String(step)), element("span", {}, String(step)));
    }));
    $("acts").replaceChildren(keyed("Enter", "Save this number", save, "main"));
    numbers.oninput();
  },
  isTyping: () => !!$("search").value,
  oninput() {
    say("invalid", "");
    $("acts").hidden = scale.length > 0 && !numbers.isTyping();
    $("choices").hidden = !$("acts").hidden;
  },
  actFor({ key }) {
    if (key === "Enter") return save;
    if (numbers.isTyping()) return null;
    const name = answerOfKey(key) ?? scale.find((step) => String(step) === key);
    return name !== undefined && (() => onchoice({ name: String(name) }));
  },
};
