// What the controls do.

import { call, inParts, request, session } from "./api.js";
import { showTip } from "./tip.js";
import { checkView, compareView, element, failureView, percent, scoreView } from "./views.js";

const MOST_SHOWN = 200;
// A long paragraph is proofread a few sentences at a time, so that results keep coming and none is too much work.
const PASSAGE = /.{300,}?(?:[。！？][”’」』）]*|(?<!\b\p{Lu}\p{Ll}{0,2})[.!?]["'”’)]*\s+(?=\p{Lu})|$)|.+/gsu;
const VIEWS = { score: scoreView, compare: compareView, check: (result, row) => checkView(result, (after) => correctLine(row, after)) };
const $ = (id) => document.getElementById(id);
const settings = () => ({ model: $("model").value || null, fast: $("fast").checked });

let running = new AbortController();
let again = () => {};
let report = { file: null, records: [] };

function say(message, failed = false) {
  $("status").textContent = message;
  $("status").classList.toggle("failed", failed);
}
session.onWait = say;

function fail(error) {
  say(error instanceof TypeError ? "The service cannot be reached." : error.message, true);
  $("key-form").hidden = error.code !== "unauthorized";
}

// Starting anything stops what was running, and the server drops its work too.
async function start(task) {
  running.abort();
  const own = (running = new AbortController());
  again = () => start(task);
  $("results").replaceChildren();
  showTip(null);
  $("progress").removeAttribute("value");
  $("progress").hidden = $("stop").hidden = false;
  $("downloads").hidden = $("file-form").hidden = true;
  say("Working…");
  try {
    say((await task(own.signal)) ?? "");
  } catch (error) {
    if (own === running) error.name === "AbortError" ? say("Stopped.") : fail(error);
  }
  if (own === running) $("progress").hidden = $("stop").hidden = true;
}

async function show(action, rows, signal, keep = () => {}) {
  let count = 0;
  for await (const { share, results } of inParts(action, rows, settings(), signal)) {
    for (const [row, answer] of results) {
      const result = row.error ? { ...answer, text: row.text, error: row.error } : answer;
      keep(row, result);
      if (++count <= MOST_SHOWN || !report.file) $("results").append((result.error ? failureView : VIEWS[action])(result, row));
    }
    $("progress").value = share;
    say(`${count} of ${rows.length}`);
  }
}

function runText(action) {
  start(async (signal) => {
    const rowsOf = (line, index) => {
      const parts = (action === "check" && line.match(PASSAGE)) || [line];
      return parts.map((text, part) => ({ text, index, parts, part }));
    };
    const lines = $("text").value.split("\n").flatMap(rowsOf).filter(({ text }) => text.trim());
    report = { file: null, records: [] };
    await show(action, lines, signal);
    if (!lines.length) return "Type a sentence first, or try an example.";
    const typos = $("results").querySelectorAll(".typo").length;
    return typos ? `${typos} to look at. A click corrects the text above.` : "";
  });
}

// The text may have been edited since it was checked, and what was typed is never overwritten.
function correctLine({ index, parts, part }, after) {
  const before = parts.join(""), lines = $("text").value.split("\n");
  const at = lines[index] === before ? index : lines.indexOf(before);
  parts[part] = after;
  showTip(null);
  if (at < 0) return say("That line has changed. Proofread it again.", true);
  $("text").value = lines.with(at, parts.join("")).join("\n");
}

// A 64-bit id would lose its last digits as a number.
const keepingDigits = (key, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value;

function runFile(file, reading = {}) {
  start(async (signal) => {
    report = { file, records: [] };
    const answer = await request(`rows?${new URLSearchParams({ name: file.name, ...reading })}`, file, signal).catch((error) => {
      $("file-form").hidden = !/"column"|"encoding"/.test(error.message);
      throw error;
    });
    const { rows } = JSON.parse(await answer.text(), keepingDigits);
    await show("score", rows, signal, ({ line, fields }, record) => {
      report.records.push({ text: record.text, line, ...record, fields });
      $("downloads").hidden = false;
    });
    const failed = report.records.filter((record) => record.error).length;
    return `${file.name}: ${rows.length} rows, ${failed} not scored.${rows.length > MOST_SHOWN ? ` The first ${MOST_SHOWN} are shown.` : ""}`;
  });
}

async function download(format) {
  const records = report.records.map(({ tokens, words, ...rest }) => rest);
  const content =
    format === "json"
      ? new Blob([JSON.stringify(report.records, null, 2)])
      : await (await request("report", { format, records })).blob();
  const link = element("a");
  link.href = URL.createObjectURL(content);
  link.download = `${report.file.name.replace(/\.\w+$/, "")}.scores.${format}`;
  link.click();
  URL.revokeObjectURL(link.href);
}

async function showExpected(token) {
  const { text, model, start, end } = token.place;
  token.place = null;
  const { results } = await call("suggest", { text, model, span: [start, end], count: 5 });
  const expected = results[0].suggestions.map(({ token, prob }) => `${percent(prob)}\u2003${token}`);
  token.dataset.tip += `\nThe model expected:\n${expected.join("\n")}`;
  token.setAttribute("aria-label", token.dataset.tip);
  if (token === document.activeElement) showTip(token);
}

async function listModels() {
  const { models } = await call("models");
  $("model").replaceChildren(...models.map(({ id }) => new Option(id)));
}

function onSubmit(id, handle) {
  $(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handle(event.submitter?.value);
  });
}

onSubmit("form", (action) => runText(action || "score"));
onSubmit("file-form", () => runFile(report.file, { encoding: $("encoding").value, ...($("column").value && { column: $("column").value }) }));
onSubmit("key-form", () => {
  session.key = $("key").value.trim();
  $("key-form").hidden = true;
  say("");
  listModels().then(again, fail);
});
$("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) runText("score");
});
$("examples").addEventListener("click", ({ target: { dataset } }) => {
  if (!dataset.text) return;
  $("text").value = dataset.text;
  runText(dataset.action);
});
$("results").addEventListener("click", ({ target }) => target.place && showExpected(target).catch(fail));
$("stop").addEventListener("click", () => running.abort());
$("downloads").addEventListener("click", ({ target }) => target.value && download(target.value).catch(fail));
$("choose").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", ({ target }) => {
  if (target.files.length) runFile(target.files[0]);
  target.value = "";
});
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
    if (kind === "drop") runFile(event.dataTransfer.files[0]);
  });
}

listModels().then(() => $("stop").hidden && !$("results").children.length && say(""), fail);
