// All that the page knows. Controls call `update`, and each part of the page is drawn from this by a `watch`.

export const state = {
  tab: "text",
  models: [],
  keyRequest: null, // While the service waits for a key: { wasWrong, give(key) }.

  draft: { text: "", marks: [], ignored: [] }, // See draft.js.
  past: [], // Drafts that Undo returns to, the latest last.
  future: [],
  setAside: [], // Drafts that an example took the place of.
  textSettings: { model: null, fast: false },
  action: "score", // What was last asked of the draft: score, compare or check.
  results: [], // Of scoring or comparing. Proofreading's are the draft's marks.
  textActivity: {}, // See activity.js.

  file: null, // { name, content }
  reading: {}, // The pickers' values, by their names in the service.
  preview: null,
  rows: [],
  fileSettings: { model: null, fast: false },
  fileScores: new Map(), // By settings, text and context, so that no change of a picker loses any.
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
