// Findings, underlined in the text box and listed below it. A row stays when it is decided, and can be decided again.

import { textActivity } from "./activity.js";
import { inParts } from "./api.js";
import { $, drawList, element, onPress } from "./dom.js";
import { REJECTED, answered, awaitingCheck, decided, ignoring, isFinding, isOpen, isRejected, wordOf } from "./draft.js";
import { commit, copyDraft } from "./editor.js";
import { state, update, watch } from "./state.js";
import { counted } from "./wording.js";

const SHOWN_AROUND = 50;

// Passages that have not changed are not sent again.
const answers = new Map();
const answerTo = (query) => answers.get(JSON.stringify(query));
const takeAnswers = () => update({ draft: answered(state.draft, answerTo) });

export function proofread() {
  const { ignored } = state.draft, settings = { ...state.textSettings, ...(ignored.length && { ignore: ignored }) };
  update({ action: "check", draft: awaitingCheck(state.draft, settings) });
  const texts = [...new Set(state.draft.marks.flatMap(({ query }) => query?.text ?? []))];
  textActivity.start(async (activity) => {
    for await (const part of inParts("check", texts, settings, activity)) {
      for (const [text, answer] of part) answers.set(JSON.stringify({ text, settings }), answer);
      takeAnswers();
    }
  });
}

function rowsOf(draft) {
  const { text } = draft;
  let line = 1, at = 0;
  return draft.marks.filter((mark) => isFinding(mark) || mark.error).map(({ start, end, ...mark }) => {
    line += text.slice(at, start).split("\n").length - 1;
    at = start;
    const before = text.slice(Math.max(0, start - 2 * SHOWN_AROUND), start).split("\n").at(-1);
    const after = text.slice(end, end + 2 * SHOWN_AROUND).split("\n")[0];
    const word = isFinding(mark) && wordOf(draft, { start, end, ...mark });
    return { ...mark, line, before, current: text.slice(start, end), after, word, isIgnored: draft.ignored.includes(word) };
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

const classOf = (mark) => (isOpen(mark) ? "open" : mark.choice === REJECTED ? "rejected" : "accepted");

function findingRow(row) {
  const button = (value, pressed, text, label) =>
    element("button", { id: `${row.id}-${value}`, value, "aria-pressed": String(pressed), "aria-label": label }, text);
  const context = element("div", { class: "text" }, tailOf(row.before), element("mark", { class: classOf(row) }, row.current), headOf(row.after));
  const choices = element(
    "div",
    { class: "choices small" },
    row.suggestions.map((suggestion, index) => button(index, row.choice === index, ...labelsOf(row.original, suggestion))),
    button(REJECTED, row.choice === REJECTED && !row.isIgnored, "Reject"),
    row.word ? button("ignore", row.choice === REJECTED && row.isIgnored, "Always ignore", `Always ignore ${row.word}`) : null,
  );
  const sureness = row.confidence ? `, ${Math.min(99, Math.floor(100 * row.confidence))}% sure` : "";
  return element("div", { class: "finding", "data-id": row.id }, element("div", { class: "place faint" }, `line ${row.line}${sureness}`), context, choices);
}

function failureRow({ line, current, error }) {
  const text = element("div", { class: "text" }, headOf(current), element("div", { class: "note" }, `Not checked. ${error}`));
  return element("div", { class: "finding" }, element("div", { class: "place faint" }, `line ${line}`), text);
}

function summaryOf({ marks, editedSinceCheck }, running) {
  const findings = marks.filter(isFinding), open = findings.filter(isOpen).length;
  const rejected = findings.filter(isRejected).length;
  const unchecked = marks.filter((mark) => !mark.suggestions).length;
  const found = findings.length
    ? `${counted(findings.length, "likely typo")}: ${open} to decide, ${findings.length - open - rejected} accepted, ${rejected} rejected.`
    : !unchecked && !editedSinceCheck && "No likely typos.";
  const notes = [
    unchecked && `${counted(unchecked, "passage")} ${running ? "to go" : "not checked"}.`,
    editedSinceCheck && "Proofread again to check your edits.",
  ];
  return [found, ...notes].filter(Boolean).join(" ");
}

// A copy of the text lies behind the box, unseen but for its marks. It also gives the box its height.
function drawUnderlines({ draft: { text, marks }, action }) {
  const parts = [];
  let at = 0;
  for (const mark of action === "check" ? marks.filter(isFinding) : []) {
    parts.push(text.slice(at, mark.start), element("mark", { class: classOf(mark), "data-id": mark.id }, text.slice(mark.start, mark.end)));
    at = mark.end;
  }
  $("underlines").replaceChildren(...parts, `${text.slice(at)}\n`);
  pointAt(document.activeElement.closest(".finding")?.dataset.id);
}

// Highlights a finding both in the box and in the list, and scrolls each to it.
function pointAt(id) {
  for (const each of document.querySelectorAll("#text-tab [data-id]")) {
    if (!each.classList.toggle("current", each.dataset.id === id)) continue;
    const pane = each.closest("#editor, #findings"), top = each.offsetTop - pane.scrollTop;
    if (top < 0 || top + each.offsetHeight > pane.clientHeight) pane.scrollTop = each.offsetTop - pane.clientHeight / 3;
  }
}

onPress($("findings"), (button) => {
  const { draft } = state, id = button.closest(".finding").dataset.id;
  const finding = draft.marks.find((mark) => String(mark.id) === id);
  if (button.getAttribute("aria-pressed") === "true") return;
  const word = wordOf(draft, finding), isIgnoring = button.value === "ignore";
  const next = decided(draft, (mark) => (mark !== finding ? mark.choice : isIgnoring ? REJECTED : Number(button.value)));
  const others = draft.ignored.filter((each) => each !== word);
  commit(isIgnoring ? ignoring(next, [...others, word]) : { ...next, ignored: others });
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
  pointAt(String(state.draft.marks.find((mark) => isFinding(mark) && mark.start <= caret && caret <= mark.end)?.id));
});
onPress($("accept-all"), () => commit(decided(state.draft, (mark) => mark.choice ?? 0)));
$("copy-result").addEventListener("click", copyDraft);
$("ignored").addEventListener("change", ({ target }) => {
  commit(ignoring(state.draft, [...new Set(target.value.split("\n").map((word) => word.trim()).filter(Boolean))]));
});

watch(["draft"], takeAnswers); // Undo may bring back a passage whose answer has come since.
watch(["draft", "action"], drawUnderlines);
watch(["draft", "action", "textActivity"], ({ draft, action, textActivity: { running } }) => {
  $("proofreading").hidden = action !== "check";
  $("findings-count").textContent = summaryOf(draft, running);
  $("findings-keys").hidden = !draft.marks.some(isFinding);
  $("accept-all").disabled = !draft.marks.some(isOpen);
  drawList($("findings"), rowsOf(draft), (row) => (row.error ? failureRow : findingRow)(row), JSON.stringify);
  $("ignored-count").textContent = `Ignore list (${draft.ignored.length})`;
  if (document.activeElement !== $("ignored")) $("ignored").value = draft.ignored.join("\n");
});
