// Scoring the file's rows. Every score is kept under its text and settings, so that no change of either loses any.

import { fileActivity } from "./activity.js";
import { $, onPress } from "./dom.js";
import { inParts } from "./parts.js";
import { state, update, watch } from "./state.js";
import { counted } from "./wording.js";

const UNSCORED = { logprob: null, ppl: null, length: 0, unknown: 0, repetition: 0, model: null, signature: null };

const keyOf = ({ text, context }, settings) => JSON.stringify([text, context, settings]);
const isScored = (row) => state.fileScores.has(keyOf(row, state.fileSettings));
const readableRows = () => state.rows.filter((row) => !row.error);

// After a change of the settings, the earlier results stay until there are new ones.
export const shownSettings = () => (readableRows().some(isScored) ? state.fileSettings : state.lastScoredWith);

// The row's record, if it has been scored with these settings.
export function recordOf(row, settings) {
  const result = row.error ? { text: row.text, error: row.error } : state.fileScores.get(keyOf(row, settings));
  return result?.error ? { text: result.text, ...UNSCORED, ...result } : result;
}

// A text that is repeated is sent once.
function scoreRemaining() {
  const settings = state.fileSettings, left = readableRows().filter((row) => !isScored(row));
  const texts = new Map(left.map(({ text, context }) => [keyOf({ text, context }, settings), { text, context }]));
  fileActivity.start(async (activity) => {
    for await (const part of inParts("score", [...texts.values()], settings, activity)) {
      const scores = part.map(([text, record]) => [keyOf(text, settings), record]);
      update({ fileScores: new Map([...state.fileScores, ...scores]), lastScoredWith: settings });
    }
  });
}

watch(["rows", "fileScores", "fileSettings", "fileActivity"], ({ rows, fileActivity: { running } }) => {
  const readable = readableRows(), left = readable.filter((row) => !isScored(row)).length;
  $("score-file").disabled = Boolean(running) || !left;
  $("score-file").textContent = !left ? "Score" : left < readable.length ? `Continue: ${counted(left, "row")} left` : `Score ${counted(rows.length, "row")}`;
});

onPress($("score-file"), scoreRemaining);
$("file-settings").addEventListener("change", () => state.rows.length && fileActivity.stop());
fileActivity.onOffer(() => {
  update({ fileSettings: { ...state.fileSettings, fast: true } });
  scoreRemaining();
});
