// Turns the service's JSON into elements.

import {duration, el, moment, number, percent, plural, rate} from "./dom.js";

const TONES = {
  good: "good", accepted: "good", answered: "good", scraped: "good", stored: "good",
  failed: "bad", missed: "bad", stalled: "bad", errored: "bad", rejected: "bad",
  paused: "warn", stopping: "warn", stopped: "warn", unfinished: "warn", gone: "warn", dropped: "warn", saved: "warn",
  running: "busy", retry: "busy",
  new: "good", changed: "busy", vanished: "warn",
};
const WORDS = {in_flight: "in flight", saved: "saved for replay"};
const LAST_RUN = {good: "was good", missed: "missed an expectation", stopped: "was stopped", retry: "was a retry"};
const CONTROLS = {run: "Run now", resume: "Resume", pause: "Pause", stop: "Stop", retry: "Retry"};
const PAGE_ENDS = ["answered", "gone", "failed", "skipped", "waiting"];
const ITEM_ENDS = ["scraped", "dropped", "errored", "in_flight"];
const STORE_ENDS = ["stored", "rejected", "saved", "buffered"];
const RUNS_ON_A_CARD = 30;
const RUNS_IN_THE_TABLE = 10;
const FEWEST_COLUMNS = 14;
const RUNS_ON_A_PHONE = 24;
const MOST_REASONS = 8;

const tone = word => TONES[word] ?? "plain";
const pill = word => el(`span.pill.${tone(word)}`, word);
const note = (...text) => el("p.note", text);
const titleOf = run => (run.number ? `Run ${run.number}` : "Run");
const took = ({started, ended}) => (ended === null ? "" : ended - started < 10 ? `${(ended - started).toFixed(1)} s` : duration(ended - started));
const pastOf = (spider, state) => state.pasts.get(spider.name) ?? {runs: []};

export const isFailing = spider => spider.state === "stalled" || tone(spider.last_run?.outcome) === "bad";

export function heading({status}) {
  if (!status) return el("h1", "twscrape");
  const count = (test, tone, word) => {
    const found = status.spiders.filter(test).length;
    return found > 0 && el(`span.pill.${tone}`, `${found} ${word}`);
  };
  return [
    el("", el("h1", status.bot), note(`twscrape · up ${duration(status.time - status.started)}`)),
    el(".tally",
      count(isFailing, "bad", "failing"),
      count(spider => spider.state === "running", "busy", "running"),
      count(spider => spider.state === "paused", "warn", "paused"),
      count(spider => spider.state === "queued", "plain", "queued"),
      count(spider => spider.state === "idle" && ["good", "busy"].includes(tone(spider.last_run?.outcome)), "good", "fine")),
    el("button", {"data-action": status.has_token ? "lock" : "unlock"}, status.has_token ? "Lock" : "Unlock"),
  ];
}

export function notices({status, trouble, refusal}) {
  const since = status ? ` This is how things stood on ${moment(status.time)}.` : "";
  return [
    trouble === "silent" && el(".notice.warn", `No answer: the process has ended, is blocked, or is out of reach.${since}`),
    trouble === "locked" && el(".notice.warn", "This page needs the token.", el("button", {"data-action": "unlock"}, "Enter it")),
    refusal && el(".notice.bad", refusal, el("button", {"data-action": "dismiss"}, "Dismiss")),
  ];
}

// A spider's card

export function spiderCard(spider, state) {
  const past = pastOf(spider, state);
  const choice = {"data-action": "spider", "data-spider": spider.name};
  return el(`article.card${isFailing(spider) ? ".failing" : ""}`, {...choice, "aria-current": spider.name === state.spider && "true"},
    el(".top", el("h2", el("button.link", choice, spider.name)), pill(spider.state)),
    note([spider.arguments, spider.schedule].filter(Boolean).join(" · ")),
    el(".body", spider.live ? liveSummary(spider, state.status.time) : lastSummary(spider, state.status.time)),
    el(".strip", {"aria-hidden": "true"}, past.runs.slice(0, RUNS_ON_A_CARD).reverse().map(run => el(`i.${tone(run.outcome)}`, {title: describe(run)}))),
    note(nextRun(spider, state.status.time)),
    el(".buttons", Object.keys(CONTROLS).map(name => controlButton(spider, name, past))));
}

function controlButton(spider, name, past) {
  if (!spider.controls.includes(name) || (name === "retry" && !past.pages_to_retry)) return null;
  const label = name === "retry" ? `Retry ${plural(past.pages_to_retry, "page")}` : CONTROLS[name];
  return el("button", {"data-action": "control", "data-spider": spider.name, "data-control": name}, label);
}

function figure(value, label, kind = "") {
  return el(`.figure${kind}`, el("b", value), el("span", label));
}

function liveSummary({live, state}, now) {
  const holdup = state === "paused" ? null : live.waiting_for ?? live.held_back_by;
  return [
    el(".figures", figure(number(live.ledger.scraped), "items"), figure(rate(live.page_rate ?? 0), "pages/s"), figure(duration(now - live.started), "so far")),
    stack(PAGE_ENDS, live.ledger.requests),
    holdup && el("p.clamp", el("span.muted", live.waiting_for ? "Waiting for " : "Held back by "), holdup),
  ];
}

function lastSummary({last_run: run}, now) {
  if (!run) return note("No run has ended yet.");
  return [
    el(".figures", figure(number(run.items), "items"), figure(number(run.failed_pages), "failed pages", run.failed_pages ? ".bad-text" : ""), figure(took(run), "took")),
    el("p", "Last run ", el(`b.${tone(run.outcome)}-text`, LAST_RUN[run.outcome] ?? run.outcome), `, ${duration(now - run.ended)} ago`),
    run.problems.slice(0, 1).map(problem => el("p.clamp.bad-text", problem.replace(/^Missed: /, ""))),
  ];
}

function nextRun({state, next_run: next, schedule}, now) {
  if (schedule === null) return "";
  if (state === "paused") return "No run starts until it is resumed";
  if (state === "queued") return "Waiting for its turn";
  if (next === null) return "No run is planned";
  return next <= now ? "Next run as soon as this one ends" : `Next run in ${duration(next - now)}, ${moment(next)}`;
}

// The chosen spider

export function chosenSpider(spider, state) {
  const past = pastOf(spider, state);
  return [
    el("h2.title", spider.name, " ", el("span.muted", spider.arguments)),
    el("", spider.live && livePanel(spider, state)),
    el("",
      past.error && el(".notice.bad", past.error),
      past.has_history === false && note("Set RUN_HISTORY to keep runs across restarts, and to chart how full each field is.")),
    past.runs.length > 0 && [
      charts(past.runs, state.run?.id),
      el(".columns", runTable(past.runs, state), state.run && runPanel(state.run, state.changes)),
    ],
  ];
}

function livePanel(spider, state) {
  const {live} = spider, samples = state.rates.get(spider.name)?.samples ?? [], top = Math.max(...samples, 0.001);
  return el("section.panel.live", {id: "live"},
    el("",
      el(".top", el("h3", "Now"), pill(spider.state)),
      el(".figures",
        figure(rate(live.page_rate ?? 0), "pages/s"), figure(rate(live.item_rate ?? 0), "items/s"),
        figure(number(live.downloading ?? 0), "downloading"), figure(live.queued === null ? "–" : number(live.queued), "queued")),
      el(".pulse", {role: "img", "aria-label": "Pages a second, lately"}, samples.map(each => el("i", {style: `height: ${(100 * each) / top}%`}))),
      spider.state !== "paused" && el("p", el("span.muted", "Held back by "), live.held_back_by ?? "nothing"),
      live.waiting_for && el("p", el("span.muted", "Waiting for "), live.waiting_for)),
    el("", sums(live.ledger)));
}

function describe(run) {
  return `${titleOf(run)}, ${moment(run.started)}: ${run.outcome}, ${plural(run.items, "item")}, ${plural(run.failed_pages, "failed page")}`;
}

/** The three charts share their columns, so that one run can be read from top to bottom. */
function charts(newestFirst, chosenId) {
  const runs = newestFirst.slice(0, innerWidth < 640 ? RUNS_ON_A_PHONE : undefined).reverse();
  const fields = [...new Set(runs.flatMap(run => Object.keys(run.fields)))];
  const choice = run => ({"data-action": "run", "data-run": run.id, "aria-current": run.id === chosenId && "true"});
  const columns = {style: `--columns: ${Math.max(runs.length, FEWEST_COLUMNS)}`};
  const shown = runs.find(run => run.id === chosenId) ?? runs.at(-1);
  const bars = (title, key, toneOf) => {
    const top = Math.max(...runs.map(run => run[key]));
    return el(`.chart.${key}`,
      el(".label", el("b", title), el("span.muted", top ? `up to ${number(top)}` : "none")),
      el(".plot.bars", columns, runs.map(run => el("button", {...choice(run), title: describe(run), tabindex: -1},
        el(`i.${toneOf(run)}`, {style: `height: ${(100 * run[key]) / (top || 1)}%`})))),
      el("b.value", number(shown[key])));
  };
  const shareIn = (run, name) => (!Object.keys(run.fields).length ? null : Object.hasOwn(run.fields, name) ? run.fields[name] : 0);
  const fill = name => {
    const best = Math.max(...runs.map(run => shareIn(run, name) ?? 0));
    const cell = (run, share) => el("button", {...choice(run), tabindex: -1, title: `${titleOf(run)}: ${share === null ? "no items" : `${name} in ${percent(share)} of items`}`},
      share !== null && el(`i${share < best / 2 ? ".fallen" : ""}`, {style: `--share: ${share}`}));
    const share = shareIn(shown, name);
    return el(".chart.fill",
      el(".label", el("code", {title: name}, name)),
      el(".plot", columns, runs.map(run => cell(run, shareIn(run, name)))),
      el(`span.value${share !== null && share < best / 2 ? ".bad-text" : ""}`, share === null ? "–" : percent(share)));
  };
  return el("section.panel", {id: "charts"},
    el(".top", el("h3", `The last ${runs.length === 1 ? "run" : `${runs.length} runs`}`),
      el(".legend", [...new Set(runs.map(run => run.outcome))].map(word => el("span", el(`i.${tone(word)}`), word)))),
    bars("Items", "items", run => tone(run.outcome)),
    bars("Failed pages", "failed_pages", run => (run.failed_pages ? "bad" : "plain")),
    fields.length > 0 && el("h4", "Field fill"),
    fields.map(fill),
    el(".chart.axis", el(""), el(".muted", el("span", moment(runs[0].started)), runs.length >= FEWEST_COLUMNS && el("span", moment(runs.at(-1).started)))));
}

function runTable(runs, state) {
  const row = run => el("tr", {"data-action": "run", "data-run": run.id, "aria-current": run.id === state.run?.id && "true"},
    el("td", el("button.link", moment(run.started))),
    el("td", pill(run.outcome)),
    el("td.count", number(run.items)),
    el(`td.count${run.failed_pages ? ".bad-text" : ".muted"}`, number(run.failed_pages)),
    el("td.count.muted.wide", took(run)));
  return el("section.panel", {id: "runs"},
    el("h3", "Runs"),
    el("table",
      el("thead", el("tr", el("th", "Started"), el("th", "Outcome"), el("th.count", "Items"), el("th.count", "Failed"), el("th.count.wide", "Took"))),
      el("tbody", runs.slice(0, state.showsAllRuns ? undefined : RUNS_IN_THE_TABLE).map(row))),
    runs.length > RUNS_IN_THE_TABLE && el(".buttons", el("button", {"data-action": "more"}, state.showsAllRuns ? "Show fewer" : `Show all ${runs.length}`)));
}

// One run

function runPanel(run, changes) {
  if (run.error) return el("section.panel", {id: "run"}, el(".notice.bad", run.error));
  const ending = run.ended === null ? "It was killed, or another process is running it." : `Ended after ${took(run)} (${run.reason}).`;
  return el("section.panel", {id: "run"},
    el(".top", el("h3", titleOf(run)), pill(run.outcome)),
    note(`Started ${moment(run.started)}. ${ending}`),
    run.problems.map(problem => el(".notice.bad", problem)),
    sums(run.ledger),
    [["Records skipped", run.skipped_records], ["Doubts about pages", run.doubts]].map(([title, counts]) =>
      Object.keys(counts).length > 0 && [el("h4", title), reasons(Object.entries(counts))]),
    failedPages(run),
    changes && changeList(changes, run));
}

function stack(ends, figures) {
  return el(".stack", ends.map(end => figures[end] > 0 && el(`i.${tone(end)}`, {style: `flex-grow: ${figures[end]}`})));
}

function sum(title, whole, ends, figures, ...below) {
  const term = end => el(`span${figures[end] ? "" : ".zero"}`, el(`i.${tone(end)}`), el("b", number(figures[end])), ` ${WORDS[end] ?? end}`);
  return el(".sum",
    el(".top", el("b", title), el("span.muted", `${number(figures[whole])} ${whole}`)),
    stack(ends, figures), el(".legend", ends.map(term)), below);
}

function sums(ledger) {
  const flat = (nested, words) => Object.entries(nested).flatMap(([outer, counts]) =>
    Object.entries(counts).map(([inner, count]) => [words(outer, inner), count]));
  return [
    sum("Pages", "scheduled", PAGE_ENDS, ledger.requests, reasons(flat(ledger.failed_pages, (kind, host) => `failed at ${host}: ${kind}`))),
    sum("Items", "received", ITEM_ENDS, ledger, reasons([
      ...flat(ledger.drops, (pipeline, reason) => `dropped in ${pipeline}: ${reason}`),
      ...flat(ledger.errors, (pipeline, reason) => `errored in ${pipeline}: ${reason}`),
    ])),
    Object.entries(ledger.stores).map(([name, store]) => sum(name, "offered", STORE_ENDS, store, store.notes.map(text => note(text)))),
  ];
}

function reasons(pairs) {
  const commonest = pairs.sort((a, b) => b[1] - a[1]).slice(0, MOST_REASONS);
  return pairs.length > 0 && el("ul.reasons",
    commonest.map(([text, count]) => el("li", el("b", number(count)), el("span", text))),
    pairs.length > MOST_REASONS && el("li.muted", el("b"), `and ${plural(pairs.length - MOST_REASONS, "more reason")}`));
}

function failedPages({failed, failed_pages: count}) {
  if (!count) return null;
  const rest = failed.length ? `${number(failed.length)} of ${number(count)} are listed.` : "None is listed: they have run again since, or FAILED_PAGES is not set.";
  return el("", {id: "failed"},
    el("h4", "Failed pages"),
    el("ul.list", {tabindex: 0}, failed.map(page => el("li",
      el("code", page.method === "GET" ? "" : `${page.method} `, page.url),
      el("span.bad-text", page.reason),
      page.detail && el("span.muted.detail", page.detail)))),
    failed.length < count && note(rest));
}

function changeList({changes, has_more: hasMore, error}, run) {
  const value = (tag, text) => el(tag, text === null ? el("span.muted", "NULL") : text);
  return el("", {id: "changes"},
    el("h4", "Changes"),
    error ? el(".notice.bad", error) : changes.length === 0 ? note("None.") : el("ul.list", {tabindex: 0}, changes.map(change => el("li",
      el("span", pill(change.kind), " ", el("code", {title: change.table}, change.key)),
      change.field !== null && el("span", el("span.muted", `${change.field} `), value("del", change.old), " → ", value("ins", change.new))))),
    hasMore && note(`These are the first ${changes.length}. For all of them: `, el("code", `twscrape changes --run ${run.number ?? run.id}`)));
}
