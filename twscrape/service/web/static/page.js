// Asks the service how things stand, and passes clicks on to it. views.js says what is drawn.

import {draw} from "./dom.js";
import {chosenSpider, heading, isFailing, notices, spiderCard} from "./views.js";

const POLL_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 8000;
const HISTORY_SECONDS = 30;
const RATE_SAMPLES = 90;

const state = {
  status: null,
  pasts: new Map(), // For each spider: its runs.json, or the error.
  rates: new Map(), // For each running spider: its latest page rates.
  spider: null,
  chosenRun: null, // null follows the newest.
  run: null,
  changes: null,
  showsAllRuns: false,
  trouble: null, // "locked" or "silent"
  refusal: null,
};
const dialog = document.getElementById("unlock");
let afterUnlock = null;

async function ask(path, method = "GET") {
  const token = sessionStorage.getItem("token");
  const headers = token ? {Authorization: `Bearer ${token}`} : {};
  const response = await fetch(path, {method, headers, signal: AbortSignal.timeout(PATIENCE_MILLISECONDS)});
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), {status: response.status});
  return body;
}

const pathOf = (name, rest) => `spiders/${encodeURIComponent(name)}/${rest}`;
const chosen = () => state.status?.spiders.find(spider => spider.name === state.spider);

async function refresh() {
  try {
    state.status = await ask("status.json");
    state.trouble = null;
    const {spiders} = state.status;
    if (!chosen()) state.spider = (spiders.find(isFailing) ?? spiders.find(each => each.live) ?? spiders[0])?.name;
    spiders.forEach(noteRate);
    spiders.forEach(loadPast);
  } catch (error) {
    if (error.status === 401 && state.trouble !== "locked" && !dialog.open) dialog.showModal();
    state.trouble = error.status === 401 ? "locked" : "silent";
  }
  render();
}

function noteRate({name, live}) {
  const earlier = state.rates.get(name);
  const samples = live && earlier?.started === live.started ? earlier.samples : [];
  state.rates.set(name, {started: live?.started, samples: [...samples, live?.page_rate ?? 0].slice(-RATE_SAMPLES)});
}

/** When a run has ended, and now and then for the runs of other processes. */
async function loadPast(spider) {
  const past = state.pasts.get(spider.name) ?? {runs: []};
  const {started, time} = state.status;
  const stamp = `${started} ${spider.runs_ended} ${spider.live?.ledger.requests.scheduled > 0} ${Math.floor(time / HISTORY_SECONDS)}`;
  if (past.isLoading || past.stamp === stamp) return;
  state.pasts.set(spider.name, {...past, isLoading: true});
  const fresh = await ask(pathOf(spider.name, "runs.json")).catch(error => ({runs: past.runs, error: error.message}));
  state.pasts.set(spider.name, {...fresh, stamp});
  if (spider.name === state.spider) await loadRun();
  render();
}

function wantedRun() {
  const runs = state.pasts.get(state.spider)?.runs ?? [];
  return (runs.find(run => run.id === state.chosenRun) ?? runs[0])?.id;
}

async function loadRun() {
  const id = wantedRun();
  const path = pathOf(state.spider, `runs/${encodeURIComponent(id)}`);
  const read = rest => ask(path + rest).catch(error => ({error: error.message}));
  const run = id ? {id, ...(await read(".json"))} : null;
  if (id !== wantedRun()) return;
  if (state.run?.id !== id) state.changes = null;
  state.run = run;
  render();
  const changes = run?.tracks_changes ? await read("/changes.json") : null;
  if (id === wantedRun()) state.changes = changes;
}

function render() {
  const spiders = state.status?.spiders ?? [];
  const failing = spiders.filter(isFailing).length;
  document.title = `${failing ? `(${failing} failing) ` : ""}${state.status?.bot ?? "twscrape"}`;
  document.body.classList.toggle("stale", state.trouble !== null);
  draw(document.getElementById("heading"), heading(state));
  draw(document.getElementById("notices"), notices(state));
  draw(document.getElementById("spiders"), spiders.map(spider => spiderCard(spider, state)));
  draw(document.getElementById("chosen"), chosen() && chosenSpider(chosen(), state));
}

/** On a narrow screen, what was chosen may be drawn out of sight. */
async function choose(spider, run, target) {
  if (spider !== state.spider) Object.assign(state, {run: null, showsAllRuns: false});
  Object.assign(state, {spider, chosenRun: run});
  history.replaceState(null, "", `#${new URLSearchParams(run ? {spider, run} : {spider})}`);
  render();
  if (matchMedia("(max-width: 900px)").matches) document.querySelector(target)?.scrollIntoView({block: "start"});
  await loadRun();
  render();
}

async function control(spider, name) {
  state.refusal = null;
  if (!state.status.has_token) {
    afterUnlock = () => control(spider, name);
    return dialog.showModal();
  }
  await ask(pathOf(spider, name), "POST").catch(error => (state.refusal = `${spider}: ${error.message}`));
  await refresh();
}

const ACTIONS = {
  control: data => control(data.spider, data.control),
  spider: data => choose(data.spider, null, "#chosen .title"),
  run: data => choose(state.spider, data.run, "#run .top"),
  more: () => (state.showsAllRuns = !state.showsAllRuns),
  dismiss: () => (state.refusal = null),
  unlock: () => dialog.showModal(),
  cancel: () => dialog.close(),
  lock: () => {
    sessionStorage.removeItem("token");
    refresh();
  },
};

document.addEventListener("click", event => {
  const data = event.target.closest("[data-action]")?.dataset;
  if (!data) return;
  ACTIONS[data.action](data);
  render();
});

dialog.addEventListener("submit", async event => {
  event.preventDefault();
  sessionStorage.setItem("token", dialog.querySelector("input").value.trim());
  const isRight = await ask("status.json").then(status => status.has_token, () => false);
  draw(document.getElementById("unlock-problem"), !isRight && "That is not the token.");
  if (!isRight) return sessionStorage.removeItem("token");
  const wish = afterUnlock;
  dialog.close();
  await refresh();
  wish?.();
});

dialog.addEventListener("close", () => {
  afterUnlock = null;
  dialog.querySelector("form").reset();
});

/** A fragment is never sent to a server. A token in it is taken out of the address at once. */
function readAddress() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (/^[!-~]+$/.test(fragment.get("token") ?? "")) sessionStorage.setItem("token", fragment.get("token"));
  fragment.delete("token");
  history.replaceState(null, "", fragment.size ? `#${fragment}` : location.pathname);
  Object.assign(state, {spider: fragment.get("spider") ?? state.spider, chosenRun: fragment.get("run")});
}

async function poll() {
  if (!document.hidden || !state.status) await refresh();
  setTimeout(poll, POLL_MILLISECONDS);
}

addEventListener("hashchange", () => {
  readAddress();
  if (chosen()) choose(state.spider, state.chosenRun, "#chosen .title");
});
readAddress();
poll();
