// The text box, with one history for typing and for corrections, and a draft that outlasts the page.

import { textActivity } from "./activity.js";
import { $, onPress } from "./dom.js";
import { changedSpan, typed } from "./draft.js";
import { state, update, watch } from "./state.js";
import { counted } from "./wording.js";

const MOST_UNDONE = 500;
const PAUSE_MILLISECONDS = 1000;
const STORAGE_KEY = `pppl draft 1 ${location.pathname}`;
const box = $("text");

let lastTyping = {};

// Makes `draft` the present one, as a step that Undo takes back.
export function commit(draft, changes = {}) {
  lastTyping = {};
  update({ draft, past: [...state.past.slice(-MOST_UNDONE), state.draft], future: [], ...changes });
}

function travel(from, to) {
  const draft = state[from].at(-1);
  if (!draft) return;
  const caret = changedSpan(draft.text, state.draft.text).end;
  lastTyping = {};
  update({ draft, [from]: state[from].slice(0, -1), [to]: [...state[to], state.draft] });
  if (document.activeElement === box) box.setSelectionRange(caret, caret);
}
const undo = () => travel("past", "future");
const redo = () => travel("future", "past");

box.addEventListener("input", ({ inputType, isComposing, data, timeStamp }) => {
  if (box.value === state.draft.text) return;
  const draft = typed(state.draft, box.value, box.selectionEnd);
  const isKey = isComposing || data?.length === 1 || inputType?.startsWith("deleteContent");
  const goesOn = inputType === lastTyping.inputType && (isComposing || timeStamp - lastTyping.timeStamp < PAUSE_MILLISECONDS);
  if (isKey && goesOn) update({ draft });
  else commit(draft);
  lastTyping = isKey ? { inputType, timeStamp } : {};
});
box.addEventListener("compositionstart", () => (lastTyping = {}));

// The browser's own history knows nothing of corrections, so its keys and its menu use ours.
box.addEventListener("beforeinput", (event) => {
  const step = { historyUndo: undo, historyRedo: redo }[event.inputType];
  if (!step) return;
  event.preventDefault();
  step();
});
document.addEventListener("keydown", (event) => {
  const inOtherField = event.target !== box && event.target.matches("input, textarea");
  if (state.tab !== "text" || inOtherField || event.altKey || !(event.ctrlKey || event.metaKey)) return;
  const step = { z: event.shiftKey ? redo : undo, y: event.ctrlKey && redo }[event.key.toLowerCase()];
  if (!step) return;
  event.preventDefault();
  step();
});
$("undo").addEventListener("click", undo);
$("redo").addEventListener("click", redo);

// The newer clipboard API is missing from pages that are served over plain HTTP.
export function copyDraft() {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", state.draft.text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  textActivity.say(copied ? "Copied." : "The browser would not copy it. Select the text and press Ctrl+C.", !copied);
}
$("copy").addEventListener("click", copyDraft);

export function showExample(text) {
  const { draft, setAside } = state;
  const isExample = [...$("examples").children].some(({ dataset }) => dataset.text === draft.text);
  commit({ ...draft, text, marks: [] }, { setAside: draft.text.trim() && !isExample ? [...setAside, draft] : setAside });
}

onPress($("bring-back"), () => {
  const draft = { ...state.setAside.at(-1), ignored: state.draft.ignored };
  textActivity.stop();
  commit(draft, { setAside: state.setAside.slice(0, -1), results: [], action: draft.marks.length ? "check" : "score" });
  box.focus();
});

// Each tab keeps its own draft, and a new tab starts from the one that was last edited.
function restore() {
  try {
    update(JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? localStorage.getItem(STORAGE_KEY)) ?? {});
  } catch {
    // Storage is switched off, which `save` reports.
  }
}

function save({ draft, setAside, action }) {
  const saved = JSON.stringify({ draft, setAside, action: draft.marks.length ? action : "score" });
  try {
    for (const storage of [sessionStorage, localStorage]) storage.setItem(STORAGE_KEY, saved);
  } catch {
    if (draft.text) textActivity.say("The browser will not store this draft, so copy it before you leave.", true);
  }
}

restore();
watch(["draft", "setAside", "action"], save);
watch(["draft", "past", "future", "setAside"], ({ draft: { text }, past, future, setAside }) => {
  if (box.value !== text) box.value = text;
  const lines = text.split("\n").filter((line) => line.trim()).length;
  $("counts").textContent = text && `${counted(lines, "line")}, ${counted([...text].length, "character")}`;
  $("undo").disabled = !past.length;
  $("redo").disabled = !future.length;
  $("copy").disabled = !text;
  $("bring-back").hidden = !setAside.length || setAside.at(-1).text === text;
});
