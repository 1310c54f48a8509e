// Names and phrases that proofreading leaves alone. All tabs share the list, and Undo in the draft does not touch it.

import { textActivity } from "./activity.js";
import { $ } from "./dom.js";
import { state, update, watch } from "./state.js";
import { onStoredByAnotherTab, store, stored } from "./storage.js";

const NAME = "ignore list";
const box = $("ignored");

// These are the service's rules: neither case, spacing nor the apostrophe's form counts, and only Latin words have edges.
const folded = (text) => text.toLowerCase().replace(/\s+/g, " ").replaceAll("’", "'");
const EDGE = String.raw`(?:(?<!\p{Script=Latin})|(?!\p{Script=Latin}))`;

function patternOf(entries) {
  const escaped = (entry) => folded(entry).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll(" ", "\\s").replaceAll("'", "['’]");
  const any = entries.toSorted((one, other) => other.length - one.length).map(escaped).join("|") || "(?!)";
  return new RegExp(`${EDGE}(?=(${any})${EDGE})`, "giu"); // It only looks ahead, so that matches may overlap.
}

let pattern, listed;

// Each is { start, end, entry }.
export const ignoredSpans = (text) =>
  [...text.matchAll(pattern)].map(({ 1: found, index }) => ({ start: index, end: index + found.length, entry: folded(found) }));
export const isListed = (entry) => listed.has(entry);

const cleaned = (entries) => [...new Set(entries.map((entry) => entry.trim()).filter(Boolean))];

// Returns whether the list was stored.
function change(entries) {
  update({ ignored: cleaned(entries) });
  const isStored = store("localStorage", NAME, state.ignored);
  if (!isStored) textActivity.say("The browser will not store the ignore list, so copy it before you leave.", true);
  return isStored;
}

export const addIgnored = (entries) => change([...state.ignored, ...entries]);
export const removeIgnored = (entry) => change(state.ignored.filter((each) => folded(each) !== entry));

const load = () => update({ ignored: stored("localStorage", NAME) ?? [] });
load();
onStoredByAnotherTab(NAME, load);
box.addEventListener("input", () => change(box.value.split("\n")));

watch(["ignored"], ({ ignored }) => {
  pattern = patternOf(ignored);
  listed = new Set(ignored.map(folded));
  $("ignored-count").textContent = `Ignore list (${ignored.length})`;
  // The box is left as it was typed while that comes to the same list.
  if (cleaned(box.value.split("\n")).join("\n") !== ignored.join("\n")) box.value = ignored.join("\n");
});
