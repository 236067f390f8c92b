// The link to the server. An act waits in the outbox until the server has stored or refused it.
const RETRY = 1500; // milliseconds, as are the next three
const HEARTBEAT = 10_000;
const IDLE = 300_000;
const PATIENCE = 30_000;
const GONE = "The server can't be reached. If the command has stopped, run it again.";
const FAILED = "The command has met an error. Its terminal says more.";
const LOCKED = "This link isn't valid. Each start of the command prints a new one: open that in this tab.";

// Where the browser denies storage, the page works on and remembers nothing.
export function storage(name) {
  try {
    window[name].setItem("probe", "");
    window[name].removeItem("probe");
    return window[name];
  } catch {
    return { getItem: () => null, setItem() {}, removeItem() {} };
  }
}

// A reload keeps the tab's seat. A duplicated tab doesn't, because nothing is stored while the page is open.
const kept = JSON.parse(storage("sessionStorage").getItem("tab") ?? "{}");
storage("sessionStorage").removeItem("tab");
const tab = kept.tab ?? crypto.getRandomValues(new Uint32Array(3)).join("-");

export const link = {
  state: null,
  outbox: kept.outbox ?? [],
  trouble: "", // why the outbox is stuck
  news: "",
  saved: false,
  name: storage("localStorage").getItem("name"),
  onchange() {},
};
let busy = false;
let timer;
let active = Date.now(); // when the person last did something

export function request(path, body, query) {
  const address = `/api/${path}?${new URLSearchParams({ tab, name: link.name ?? link.state?.user ?? "", chooses: "", ...query })}`;
  const headers = { "Content-Type": "application/json", "X-Secret": location.hash.slice(1) };
  const post = body && { method: "POST", body: JSON.stringify(body), keepalive: path === "leave" };
  return fetch(address, { headers, signal: AbortSignal.timeout(PATIENCE), ...post });
}

export function send(path, body = {}) {
  link.outbox.push({ path, body });
  link.news = "";
  link.onchange();
  talk();
}

export async function talk() {
  if (busy) return;
  busy = true;
  clearTimeout(timer);
  const act = link.outbox[0];
  try {
    const response = await request(act?.path ?? "state", act?.body);
    if (response.status === 403) link.trouble = LOCKED;
    else if (response.status === 500) link.trouble = FAILED;
    else heard(await response.json(), act, response.ok);
  } catch {
    link.trouble = GONE;
  }
  busy = false;
  link.onchange();
  if (link.outbox.length && !link.trouble) talk();
  else if (link.trouble) timer = setTimeout(talk, RETRY);
  else if (!(link.state.finished && link.state.ends)) timer = setTimeout(beat, link.state.row && !link.state.stalled ? HEARTBEAT : RETRY);
}

function heard(state, act, done) {
  link.state = state;
  link.trouble = state.again ? state.problem : "";
  const refusal = act && !done && !state.again ? state.problem : "";
  link.news = [refusal, state.notice].filter(Boolean).join(" ") || link.news;
  if (state.again) return;
  if (act) {
    link.outbox.shift();
    link.saved = done;
  }
}

// A tab that nobody uses falls silent, so that its rows go to others.
function beat() {
  timer = null;
  if (Date.now() - active < IDLE || !link.state.row) talk();
}

for (const kind of ["keydown", "pointermove", "pointerdown", "wheel", "focus"]) {
  addEventListener(kind, () => {
    active = Date.now();
    if (timer === null) talk();
  }, { passive: true });
}
addEventListener("hashchange", () => talk());
addEventListener("beforeunload", (event) => link.outbox.length && event.preventDefault());
addEventListener("pagehide", () => {
  storage("sessionStorage").setItem("tab", JSON.stringify({ tab, outbox: link.outbox }));
  request("leave", {}).catch(() => {});
});
addEventListener("pageshow", (event) => event.persisted && location.reload());
