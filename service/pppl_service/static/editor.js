// The text box, with one history for typing and for corrections.

import { textActivity } from "./activity.js";
import { $ } from "./dom.js";
import { changedSpan, typed } from "./draft.js";
import { state, update, watch } from "./state.js";
import { counted } from "./wording.js";

const MOST_UNDONE = 500;
const PAUSE_MILLISECONDS = 1000;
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

// To empty the box is to leave nothing for the next person: no results, and no draft that was set aside.
function emptied(draft) {
  const hadSetAside = draft.setAside.length > 0;
  textActivity.stop();
  commit({ ...draft, setAside: [] }, { results: [] });
  if (hadSetAside) textActivity.say("What was set aside is erased too. Undo brings it back.");
}

box.addEventListener("input", ({ inputType, isComposing, data, timeStamp }) => {
  if (box.value === state.draft.text) return;
  const draft = typed(state.draft, box.value, box.selectionEnd);
  if (!draft.text.trim() && state.draft.text.trim()) return emptied(draft);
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
  if (copied) textActivity.note("Copied.");
  else textActivity.say("The browser would not copy it. Select the text and press Ctrl+C.", true);
}
$("copy").addEventListener("click", copyDraft);

let shownText = "";

watch(["draft", "past", "future"], ({ draft: { text }, past, future }) => {
  if (box.value !== text) box.value = text;
  const lines = text.split("\n").filter((line) => line.trim()).length;
  $("counts").textContent = text && `${counted(lines, "line")}, ${counted([...text].length, "character")}`;
  $("undo").disabled = !past.length;
  $("redo").disabled = !future.length;
  $("copy").disabled = !text;
  // Whatever the line of status said, it said of another text.
  if (text !== shownText) textActivity.clear();
  shownText = text;
});
