// Gets the draft's sentences checked: all of them when Proofread is pressed, and from then on each that is edited.

import { textActivity } from "./activity.js";
import { answered, passagesOf, reopened } from "./draft.js";
import { ignoredSpans, isListed } from "./ignore-list.js";
import { inParts } from "./parts.js";
import { state, update, watch } from "./state.js";

const PAUSE_MILLISECONDS = 700;

let answers = new Map(); // By text, under the present settings and ignore list.
let awaited = new Set(); // The texts that the latest run has yet to check.
let givenUp = new Set(); // Those that a stopped or failed run left. They wait until Proofread is pressed.
let pause;

const wantedTexts = () => [...new Set(passagesOf(state.draft).map(({ text }) => text))].filter((text) => !givenUp.has(text));

function takeAnswers() {
  const current = reopened(state.draft, ({ ignored }) => !ignored.every(isListed));
  const entriesIn = (text) => ignoredSpans(text).map(({ entry }) => entry).filter(isListed);
  update({ draft: answered(current, answers, entriesIn) });
}

function check() {
  const { ignored, textSettings } = state, settings = { ...textSettings, ...(ignored.length && { ignore: ignored }) };
  const texts = wantedTexts(), ownAnswers = answers;
  awaited = new Set(texts);
  textActivity.start(async (activity) => {
    for await (const part of inParts("check", texts, settings, activity)) {
      for (const [text, answer] of part) {
        ownAnswers.set(text, answer);
        awaited.delete(text);
      }
      takeAnswers();
    }
  });
}

export function proofread() {
  givenUp = new Set();
  update({ action: "check", draft: reopened(state.draft, () => true) });
  check();
}

function checkEdits() {
  if (!state.textActivity.running) {
    givenUp = new Set([...givenUp, ...awaited]);
    awaited = new Set();
  }
  if (state.action === "check" && wantedTexts().some((text) => !awaited.has(text))) check();
}

watch(["ignored", "textSettings"], ({ textActivity: { running } }) => {
  answers = new Map();
  if (running) awaited = new Set(); // Its answers are now out of date, so the run starts again.
});
watch(["draft", "action", "ignored", "textSettings"], ({ action }) => {
  clearTimeout(pause);
  if (action !== "check") return;
  pause = setTimeout(checkEdits, PAUSE_MILLISECONDS);
  takeAnswers(); // Undo may bring back a sentence whose answer has come since.
});
