// A draft is { text, sentences, setAside }, and each function here returns a new one. Nothing here touches the page.
//
// A sentence is { start, end, findings }. Once it has been proofread it is also { checked, ignored, error }, where
// `ignored` lists what the ignore list protected in it. An edit replaces it with an unchecked one, so no finding
// outlives its text. An unchecked sentence keeps only the findings that were rejected, unseen, to reject them again.
//
// A finding is { id, start, end, original, suggestions, confidence, kind, choice }, placed from its sentence's start.
// Its `choice` is null, REJECTED, or the index of the suggestion that now stands in the text.
// Places are in UTF-16 units.
//
// `setAside` lists the writer's other drafts, as { text, sentences, from }. `from` is the other tab that wrote one.

import { sentenceSpans } from "./sentences.js";

export const EMPTY = { text: "", sentences: [], setAside: [] };
export const REJECTED = -1;

// A long paragraph is proofread a few sentences at a time, so that results keep coming and none is too much work.
const PASSAGE_CHARACTERS = 300;

const moved = (span, by) => ({ ...span, start: span.start + by, end: span.end + by });
const placeOf = ({ start, end }) => `${start}-${end}`;
const isRejected = ({ choice }) => choice === REJECTED;

// Placed in the whole text.
export const findingsOf = (sentence) => sentence.findings.map((finding) => moved(finding, sentence.start));

function unchecked({ start, end }, findings) {
  const own = findings.filter((finding) => isRejected(finding) && start <= finding.start && finding.end <= end);
  return { start, end, findings: own.map((finding) => moved(finding, -start)) };
}

// The span of `before` that differs. Where the text repeats itself only the caret can tell which copy was edited.
export function changedSpan(before, after, caret = 0) {
  const shorter = Math.min(before.length, after.length);
  let tail = 0, start = 0;
  const growTail = (most) => {
    while (tail < most && before.at(-tail - 1) === after.at(-tail - 1)) tail++;
  };
  growTail(Math.min(shorter, after.length - caret));
  while (start < shorter - tail && before[start] === after[start]) start++;
  growTail(shorter - start);
  return { start, end: before.length - tail };
}

// A sentence stays as it was if the edit lies outside it, and has not moved where it starts or ends.
export function typed(draft, text, caret) {
  const edit = changedSpan(draft.text, text, caret), growth = text.length - draft.text.length;
  const untouched = (spans) =>
    spans.filter(({ start, end }) => start >= edit.end || end <= edit.start).map((span) => moved(span, span.start >= edit.end ? growth : 0));
  const kept = new Map(untouched(draft.sentences).map((sentence) => [placeOf(sentence), sentence]));
  const rejected = untouched(draft.sentences.flatMap(findingsOf).filter(isRejected));
  return { ...draft, text, sentences: sentenceSpans(text).map((span) => kept.get(placeOf(span)) ?? unchecked(span, rejected)) };
}

// `choose` gives each finding's new choice, or its present one.
export function decided(draft, choose) {
  let text = "", copied = 0;
  const now = (place) => place + text.length - copied;
  const sentences = draft.sentences.map((sentence) => {
    const start = now(sentence.start);
    const findings = findingsOf(sentence).map((finding) => {
      const at = now(finding.start), choice = sentence.checked ? choose(finding) : finding.choice;
      text += draft.text.slice(copied, finding.start) + (finding.suggestions[choice] ?? finding.original);
      copied = finding.end;
      return { ...finding, choice, start: at - start, end: text.length - start };
    });
    return { ...sentence, start, end: now(sentence.end), findings };
  });
  return { ...draft, text: text + draft.text.slice(copied), sentences };
}

// Withdraws the check of each sentence that `isStale` picks.
export function reopened(draft, isStale) {
  const picks = (sentence) => sentence.checked && isStale(sentence);
  if (!draft.sentences.some(picks)) return draft;
  return { ...draft, sentences: draft.sentences.map((each) => (picks(each) ? unchecked(each, findingsOf(each)) : each)) };
}

// The unchecked sentences, as they are sent: each passage is { start, text, sentences }, within one line.
export function passagesOf({ text, sentences }) {
  const passages = [];
  for (const [index, sentence] of sentences.entries()) {
    if (sentence.checked) continue;
    const last = passages.at(-1), previous = sentences[index - 1];
    const follows = last && !previous.checked && !text.slice(previous.end, sentence.start).includes("\n");
    if (follows && previous.end - last.start < PASSAGE_CHARACTERS) last.sentences.push(sentence);
    else passages.push({ start: sentence.start, sentences: [sentence] });
  }
  return passages.map((passage) => ({ ...passage, text: text.slice(passage.start, passage.sentences.at(-1).end) }));
}

// Checks each passage whose text has the service's answer in `answers`. `ignoredIn` lists a text's protected parts.
export function answered(draft, answers, ignoredIn) {
  const replacements = new Map();
  for (const passage of passagesOf(draft).filter(({ text }) => answers.has(text))) {
    const { findings = [], error } = answers.get(passage.text);
    const found = findings.map((finding) => findingIn(passage, finding));
    for (const sentence of passage.sentences) {
      const own = found.filter(({ start }) => passage.sentences.findLast((each) => each.start <= start) === sentence);
      replacements.set(sentence, { ...checkedWith(sentence, own), error, ignored: ignoredIn(draft.text.slice(sentence.start, sentence.end)) });
    }
  }
  return replacements.size ? { ...draft, sentences: draft.sentences.map((each) => replacements.get(each) ?? each) } : draft;
}

// `found` is placed in the whole text.
export function checkedWith(sentence, found) {
  const rejected = new Set(findingsOf(sentence).map(placeOf));
  const findings = found.map((finding) => moved(rejected.has(placeOf(finding)) ? { ...finding, choice: REJECTED } : finding, -sentence.start));
  // If a finding reaches past its sentence, the sentence grows to hold it, and any edit then withdraws both.
  return { ...sentence, end: Math.max(sentence.end, ...found.map(({ end }) => end)), checked: true, ignored: [], findings };
}

function findingIn(passage, { start, end, suggestions, confidence, kind }) {
  const characters = [...passage.text]; // The service counts code points.
  const original = characters.slice(start, end).join(""), at = passage.start + characters.slice(0, start).join("").length;
  const texts = suggestions.map(({ text }) => text);
  return { id: Math.random(), start: at, end: at + original.length, original, suggestions: texts, confidence, kind, choice: null };
}
