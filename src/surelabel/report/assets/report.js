// The suspects are in the page already. This filters and orders them, and opens long texts.
const PAGE = 50;
const $ = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const plain = (text) => text.normalize("NFKC").toLowerCase().replace(/[\s_-]+/g, " ");

function offerFullTexts() {
  const shown = [...document.querySelectorAll("li:not([hidden]) > .content:not(.whole)")];
  for (const [content, cut] of shown.map((each) => [each, each.scrollHeight > each.clientHeight + 2])) {
    if (content.nextElementSibling?.matches(".open")) content.nextElementSibling.remove();
    if (!content.classList.toggle("long", cut)) continue;
    const button = Object.assign(document.createElement("button"), { className: "open screen", textContent: "Show all" });
    button.onclick = () => (button.textContent = content.classList.toggle("whole") ? "Show less" : "Show all");
    content.after(button);
  }
}

function listSuspects(list) {
  const rows = [...list.children].map((item, rank) => {
    const [given, suggested] = [".given", ".suggested"].map((part) => item.querySelector(part)?.textContent ?? "");
    const cells = [...item.querySelectorAll("bdi")].map((cell) => cell.textContent);
    const words = plain([...cells, item.querySelector(".place").textContent].join(" "));
    return { item, rank, given, suggested, words, position: Number(item.dataset.position), flagged: !!item.querySelector(".flag") };
  });
  const alphabet = new Intl.Collator(undefined, { numeric: true });
  const classes = new Set(rows.flatMap((row) => [row.given, row.suggested]).filter(Boolean));
  $("class").append(...[...classes].sort(alphabet.compare).map((name) => new Option(name, name)));
  let most = PAGE;

  function show() {
    const [terms, name, key] = [plain($("search").value).split(" "), $("class").value, $("order").value];
    const fitting = rows
      .filter((row) => (!name || row.given === name || row.suggested === name) && (row.flagged || !$("flagged").checked))
      .filter((row) => terms.every((term) => row.words.includes(term)))
      .sort((a, b) => (a[key] === "") - (b[key] === "") || alphabet.compare(a[key], b[key]));
    const shown = fitting.slice(0, most).map((row) => Object.assign(row.item, { hidden: false }));
    list.replaceChildren(...shown);
    const among = fitting.length < rows.length ? ` that match, among the ${count(rows.length)} listed` : "";
    $("found").textContent = `Showing ${count(shown.length)} of ${count(fitting.length)}${among}.`;
    $("more").hidden = shown.length === fitting.length;
    $("more").textContent = `Show ${count(Math.min(most, fitting.length - shown.length))} more`;
    offerFullTexts();
  }

  const tools = Object.assign(document.querySelector(".tools"), { hidden: false });
  tools.oninput = () => ((most = PAGE), show());
  $("more").onclick = () => ((most *= 2), show());
  addEventListener("pageshow", () => setTimeout(show)); // after Back, the browser restores the fields without a word
  show();
}

document.body.classList.add("scripted");
if ($("suspects")) listSuspects($("suspects").querySelector("ol"));
offerFullTexts();
addEventListener("resize", offerFullTexts);
