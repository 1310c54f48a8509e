// All that the page knows. Controls call `update`, and each part of the page is drawn from this by a `watch`.

import { CONSTANTS } from "./dom.js";
import { EMPTY } from "./draft.js";

const SETTINGS = { model: null, fast: CONSTANTS.fast };

export const state = {
  tab: "text",
  models: [],
  keyRequest: null, // While the service waits for a key: { wasWrong, give(key) }.
  reachable: true,

  draft: EMPTY, // See draft.js.
  past: [], // Drafts that Undo returns to, the latest last.
  future: [],
  ignored: [], // The ignore list.
  textSettings: SETTINGS,
  action: "score", // What was last asked of the draft: score, compare or check.
  results: [], // Of scoring or comparing. Proofreading's are in the draft.
  textActivity: {}, // See activity.js.

  file: null, // { name, content }
  reading: {}, // The pickers' values, by their names in the service. A column's is { name, value, sheet }.
  preview: null,
  rows: [],
  fileSettings: SETTINGS,
  lastScoredWith: SETTINGS,
  fileScores: new Map(), // See file-scores.js.
  downloadedScores: null, // What `fileScores` was at the last download.
  tableView: { sortBy: "line", descending: false, search: "", shown: 0 },
  fileActivity: {},
};

const watchers = [];

export function update(changes) {
  const changed = new Set(Object.keys(changes).filter((key) => changes[key] !== state[key]));
  Object.assign(state, changes);
  for (const { keys, draw } of watchers) if (keys.some((key) => changed.has(key))) draw(state);
}

// Calls `draw` now, and whenever one of these parts of the state is replaced.
export function watch(keys, draw) {
  watchers.push({ keys, draw });
  draw(state);
}
