// Findings, underlined in the text box and listed below it. A row stays when it is decided, and can be decided again.

import { askWhatToIgnore } from "./always-ignore.js";
import { $, drawList, element, onPress } from "./dom.js";
import { REJECTED, decided, findingsOf } from "./draft.js";
import { commit, copyDraft } from "./editor.js";
import { addIgnored, ignoredSpans, removeIgnored } from "./ignore-list.js";
import { state, watch } from "./state.js";
import { counted, explained } from "./wording.js";

const SHOWN_AROUND = 50;

// Each with the text on both sides of it, and with the `entry` of the ignore list that covers it, if one does.
function shownFindings({ text, sentences }) {
  return sentences.filter(({ checked }) => checked).flatMap(findingsOf).map((finding) => {
    const before = text.slice(Math.max(0, finding.start - 2 * SHOWN_AROUND), finding.start).split("\n").at(-1);
    const after = text.slice(finding.end, finding.end + 2 * SHOWN_AROUND).split("\n")[0];
    const covers = ({ start, end }) => start < before.length + finding.original.length && before.length < end;
    return { ...finding, before, after, entry: ignoredSpans(before + finding.original + after).find(covers)?.entry };
  });
}

function statusOf({ choice, entry }) {
  if (choice === null) return entry ? "rejected" : "open";
  return choice === REJECTED ? "rejected" : "accepted";
}

// Sentences that follow each other in a line, and that failed for one reason, share a row.
function failuresOf({ text, sentences }) {
  const goesOn = (sentence, previous) => previous?.error === sentence.error && !text.slice(previous.end, sentence.start).includes("\n");
  return sentences.filter((each, index) => each.error && !goesOn(each, sentences[index - 1])).map(({ start, end, error }) => ({ start, end, error }));
}

// A row holds no place in the text, so that it is not drawn again after each edit above it.
function rowsOf(draft, findings) {
  let line = 1, at = 0;
  return [...failuresOf(draft), ...findings].sort((one, other) => one.start - other.start).map(({ start, end, ...row }) => {
    line += draft.text.slice(at, start).split("\n").length - 1;
    at = start;
    return { ...row, line, current: draft.text.slice(start, end) };
  });
}

// Shortens the text around a finding at a space, if there is one near.
const headOf = (text) => ([...text].length > SHOWN_AROUND ? `${[...text].slice(0, SHOWN_AROUND).join("").replace(/ \S{0,15}$/, "")}…` : text);
const tailOf = (text) => ([...text].length > SHOWN_AROUND ? `…${[...text].slice(-SHOWN_AROUND).join("").replace(/^\S{0,15} /, "")}` : text);

function labelsOf(original, suggestion) {
  const [from, to] = [original.trim(), suggestion.trim()];
  if (from && to) return [to, `Replace ${from} with ${to}`];
  const label = suggestion ? `Insert ${to ? `“${to}”` : "a space"}` : `Delete ${from ? `“${from}”` : "the space"}`;
  return [label, label];
}

function findingRow(row) {
  const button = (value, pressed, text, label) =>
    element("button", { id: `${row.id}-${value}`, value, "aria-pressed": String(pressed), "aria-label": label }, text);
  const context = element("div", { class: "text" }, tailOf(row.before), element("mark", { class: statusOf(row) }, row.current), headOf(row.after));
  const choices = element(
    "div",
    { class: "choices small" },
    row.suggestions.map((suggestion, index) => button(index, row.choice === index, ...labelsOf(row.original, suggestion))),
    button(REJECTED, row.choice === REJECTED, "Reject"),
    button("ignore", row.choice === null && Boolean(row.entry), "Always ignore"),
  );
  const sureness = row.confidence ? `, ${Math.min(99, Math.floor(100 * row.confidence))}% sure` : "";
  return element("div", { class: "finding", "data-id": row.id }, element("div", { class: "place faint" }, `line ${row.line}${sureness}`), context, choices);
}

function failureRow({ line, current, error }) {
  const text = element("div", { class: "text" }, headOf(current), element("div", { class: "note" }, `Not checked. ${explained({ message: error })}`));
  return element("div", { class: "finding" }, element("div", { class: "place faint" }, `line ${line}`), text);
}

function summaryOf({ sentences }, findings, running) {
  const count = (status) => findings.filter((finding) => statusOf(finding) === status).length;
  const unchecked = sentences.filter(({ checked, error }) => !checked || error).length;
  if (sentences.length && !findings.length && !unchecked) return "No likely typos.";
  const found = `${counted(findings.length, "likely typo")}: ${count("open")} to decide, ${count("accepted")} accepted, ${count("rejected")} rejected.`;
  const left = `${counted(unchecked, "sentence")} ${running ? "to go" : "not checked"}.`;
  return [findings.length && found, unchecked && left].filter(Boolean).join(" ");
}

// A copy of the text lies behind the box, unseen but for its marks. It also gives the box its height.
function drawUnderlines(text, findings) {
  const parts = [];
  let at = 0;
  for (const finding of findings) {
    const mark = element("mark", { class: statusOf(finding), "data-id": finding.id }, text.slice(finding.start, finding.end));
    parts.push(text.slice(at, finding.start), mark);
    at = finding.end;
  }
  $("underlines").replaceChildren(...parts, `${text.slice(at)}\n`);
  pointAt(document.activeElement.closest(".finding")?.dataset.id);
}

// Highlights a finding both in the box and in the list, and scrolls each to it.
function pointAt(id) {
  for (const each of document.querySelectorAll("#text-tab [data-id]")) {
    // A row with the focus stays where it is, since it would move from under a button that is being pressed.
    if (!each.classList.toggle("current", each.dataset.id === id) || each.contains(document.activeElement)) continue;
    const pane = each.closest("#editor, #findings"), top = each.offsetTop - pane.scrollTop;
    if (top < 0 || top + each.offsetHeight > pane.clientHeight) pane.scrollTop = each.offsetTop - pane.clientHeight / 3;
  }
}

function decide(findings, choice) {
  const changed = new Set(findings.filter((finding) => finding.choice !== choice).map(({ id }) => id));
  if (changed.size) commit(decided(state.draft, (finding) => (changed.has(finding.id) ? choice : finding.choice)));
}

// A finding is ignored while it is undecided and the list covers it. To press again takes its entry off the list.
async function toggleIgnoring(finding) {
  if (finding.entry && finding.choice === null) return removeIgnored(finding.entry);
  if (!finding.entry) {
    const entry = await askWhatToIgnore(finding);
    if (!entry) return;
    addIgnored([entry]);
  }
  decide([finding], null);
}

onPress($("findings"), (button) => {
  const finding = shownFindings(state.draft).find(({ id }) => String(id) === button.closest(".finding").dataset.id);
  if (button.value === "ignore") toggleIgnoring(finding);
  else decide([finding], Number(button.value));
});
$("findings").addEventListener("focusin", ({ target }) => pointAt(target.closest(".finding")?.dataset.id));
$("findings").addEventListener("keydown", (event) => {
  const { target } = event, firsts = [...$("findings").querySelectorAll("button:first-child")];
  const row = firsts.indexOf(target.parentElement.firstElementChild);
  const next = { ArrowLeft: target.previousElementSibling, ArrowRight: target.nextElementSibling, ArrowUp: firsts[row - 1], ArrowDown: firsts[row + 1] }[event.key];
  if (!next || !target.matches("button")) return;
  event.preventDefault();
  next.focus();
});
$("text").addEventListener("click", ({ target: { selectionStart: caret } }) => {
  pointAt(String(shownFindings(state.draft).find(({ start, end }) => start <= caret && caret <= end)?.id));
});
onPress($("accept-all"), () => decide(shownFindings(state.draft).filter((finding) => statusOf(finding) === "open"), 0));
$("copy-result").addEventListener("click", copyDraft);

watch(["draft", "action", "ignored"], ({ draft, action }) => {
  const findings = action === "check" ? shownFindings(draft) : [];
  $("proofreading").hidden = action !== "check";
  $("findings-keys").hidden = !findings.length;
  $("accept-all").disabled = !findings.some((finding) => statusOf(finding) === "open");
  drawList($("findings"), rowsOf(draft, findings), (row) => (row.error ? failureRow : findingRow)(row), JSON.stringify);
  drawUnderlines(draft.text, findings);
});
watch(["draft", "ignored", "textActivity"], ({ draft, textActivity: { running } }) => {
  $("findings-count").textContent = summaryOf(draft, shownFindings(draft), running);
});
