// What “Always ignore” proposes, and the question that shows it first.
// A name is ignored alone. A word that is right in other places is ignored only beside its neighbours.

import { call } from "./api.js";
import { $ } from "./dom.js";
import { state } from "./state.js";

const LONGEST_WAIT_MILLISECONDS = 3000;
const segmenter = new Intl.Segmenter("zh", { granularity: "word" });

// Firefox leaves `isWordLike` false for some Chinese words.
const wordsOf = (text) =>
  [...segmenter.segment(text)].filter(({ segment }) => /[\p{L}\p{N}]/u.test(segment)).map(({ index, segment }) => ({ start: index, end: index + segment.length }));
const overlapping = (words, start, end) => words.filter((word) => word.start < end && start < word.end);

// How many characters the words that `middle` touches take from the text on each side of it.
function reachOf(before, middle, after) {
  const start = before.length, end = start + middle.length;
  const touched = overlapping(wordsOf(before + middle + after), start, end);
  return { left: Math.max(0, ...touched.map((word) => start - word.start)), right: Math.max(0, ...touched.map((word) => word.end - end)) };
}

// A model has a single token only for a common word.
async function isCommon(word) {
  const request = { text: word, model: state.textSettings.model, tokens: false };
  const answer = await call("score", request, { signal: AbortSignal.timeout(LONGEST_WAIT_MILLISECONDS) }).catch(() => null);
  return !(answer?.results[0].length > 1);
}

async function proposalFor({ before, original, after, suggestions, kind }) {
  // A Chinese name that puns on a word falls apart as it is written, so its correction shows how far it reaches.
  const written = reachOf(before, original, after), corrected = reachOf(before, suggestions[0], after);
  const start = before.length - Math.max(written.left, corrected.left);
  const end = before.length + original.length + Math.max(written.right, corrected.right);
  const text = before + original + after, words = wordsOf(text), core = text.slice(start, end).trim();
  if (overlapping(words, start, end).length > 1) return core;
  if (kind === "spelling" && !/\p{Script=Han}/u.test(core) && !(await isCommon(core))) return core;
  const previous = words.findLast((word) => word.end <= start), next = words.find((word) => word.start >= end);
  const from = previous && !text.slice(previous.end, start).trim() ? previous.start : start;
  const to = next && !text.slice(end, next.start).trim() ? next.end : end;
  return text.slice(from, to).trim();
}

// Gives the entry that the writer settles on, or an empty string.
export async function askWhatToIgnore(finding) {
  const dialog = $("ignoring"), field = $("ignoring-entry");
  field.value = await proposalFor(finding);
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue ? field.value.trim() : "";
}
