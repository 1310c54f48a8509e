// A draft is { text, marks, ignored }, and each function here returns a new one. Nothing here touches the page.
//
// A mark has a `start` and an `end` in the text, in UTF-16 units, and follows it through every edit. It is one of:
//   a passage that awaits proofreading   { query }
//   a passage that could not be checked  { id, error }
//   a finding                            { id, original, suggestions, confidence, choice, hiddenUntil }
// A finding's `choice` is null, REJECTED, or the index of the suggestion that now stands in the text.

export const REJECTED = -1;
export const isFinding = (mark) => Boolean(mark.suggestions) && !mark.hiddenUntil;
export const isOpen = (mark) => isFinding(mark) && mark.choice === null;
export const isRejected = (mark) => isFinding(mark) && mark.choice === REJECTED;

// A long paragraph is proofread a few sentences at a time, so that results keep coming and none is too much work.
const PASSAGE = /[^\n]{300,}?(?:[。！？][”’」』）]*|(?<!\b\p{Lu}\p{Ll}{0,2})[.!?]["'”’)]* +(?=\p{Lu}))|[^\n]+/gu;
const WORD_REACH = 12;

const moved = (mark, by) => ({ ...mark, start: mark.start + by, end: mark.end + by });
const inOrder = (marks) => marks.toSorted((one, other) => one.start - other.start);
const neighbours = (text, { start, end }) => [text[start - 1], text[end]].map((one) => one?.match(/[\p{L}\p{N}\p{Cs}]/u)).join();

// The span that differs. Where the text repeats itself only the caret can tell which copy was edited.
export function changedSpan(before, after, caret = 0) {
  let tail = 0, start = 0;
  const shorter = Math.min(before.length, after.length);
  while (tail < Math.min(shorter, after.length - caret) && before.at(-tail - 1) === after.at(-tail - 1)) tail++;
  while (start < shorter - tail && before[start] === after[start]) start++;
  return { start, end: before.length - tail };
}

// A mark is dropped if the edit changes it. While another letter stands beside a finding it may be part of another
// word, so it is hidden until it has its old neighbours again.
export function typed(draft, text, caret) {
  const { start, end } = changedSpan(draft.text, text, caret), growth = text.length - draft.text.length;
  const marks = draft.marks
    .filter((mark) => mark.start >= end || mark.end <= start)
    .map((mark) => {
      const now = moved(mark, mark.start >= end ? growth : 0), before = mark.hiddenUntil ?? neighbours(draft.text, mark);
      return { ...now, hiddenUntil: neighbours(text, now) === before ? undefined : before };
    })
    .filter((mark) => mark.suggestions || !mark.hiddenUntil);
  return { ...draft, text, marks, editedSinceCheck: true };
}

// `choose` gives each finding's new choice, or its present one.
export function decided(draft, choose) {
  let text = "", copied = 0;
  const marks = draft.marks.map((mark) => {
    const growth = text.length - copied, choice = isFinding(mark) ? choose(mark) : mark.choice;
    if (choice === mark.choice) return moved(mark, growth);
    const replacement = mark.suggestions[choice] ?? mark.original;
    text += draft.text.slice(copied, mark.start) + replacement;
    copied = mark.end;
    return { ...mark, choice, start: mark.start + growth, end: text.length };
  });
  text += draft.text.slice(copied);
  // A passage that holds a changed finding no longer reads as it did when it was sent.
  const isCurrent = (mark) => !mark.query || text.slice(mark.start, mark.end) === mark.query.text;
  return { ...draft, text, marks: marks.filter(isCurrent) };
}

// The whole words that a finding touches, since one Chinese character is too little to ignore everywhere.
export function wordOf({ text }, { start, end, original }) {
  if (!/\p{Script=Han}/u.test(original)) return original.trim();
  const from = Math.max(0, start - WORD_REACH), near = text.slice(from, start) + original + text.slice(end, end + WORD_REACH);
  const words = new Intl.Segmenter("zh", { granularity: "word" }).segment(near);
  const first = words.containing(start - from), last = words.containing(start - from + original.length - 1);
  return near.slice(first.index, last.index + last.segment.length).trim();
}

// Open findings within these words are rejected.
export function ignoring(draft, ignored) {
  const text = draft.text, fold = (word) => word.toLowerCase(), listed = ignored.map(fold);
  const isWithin = (mark, word) =>
    word.length > mark.original.length &&
    fold(text.slice(Math.max(0, mark.end - word.length), mark.start + word.length)).includes(word) &&
    !/^[a-z]+$/.test(word);
  const isIgnored = (mark) => listed.some((word) => word === fold(mark.original.trim()) || isWithin(mark, word));
  return { ...decided(draft, (mark) => (isOpen(mark) && isIgnored(mark) ? REJECTED : mark.choice)), ignored };
}

// Marks every passage as awaiting proofreading. What was rejected stays rejected.
export function awaitingCheck(draft, settings) {
  const passages = [...draft.text.matchAll(PASSAGE)]
    .filter(([text]) => text.trim())
    .map(({ 0: text, index }) => ({ start: index, end: index + text.length, query: { text, settings } }));
  const rejected = draft.marks.filter(isRejected);
  return { ...draft, marks: inOrder([...passages, ...rejected]), editedSinceCheck: false };
}

// Puts its findings in the place of each passage that `answerTo` has the service's answer for.
export function answered(draft, answerTo) {
  if (!draft.marks.some((mark) => mark.query && answerTo(mark.query))) return draft;
  const rejected = draft.marks.filter(isRejected);
  const isNew = ({ start, end }) => !rejected.some((mark) => mark.start === start || (mark.start < end && start < mark.end));
  const marks = draft.marks.flatMap((mark) => {
    const answer = mark.query && answerTo(mark.query);
    if (!answer) return [mark];
    const failure = answer.error ? [{ id: Math.random(), start: mark.start, end: mark.end, error: answer.error }] : [];
    return [...failure, ...(answer.findings ?? []).map((finding) => findingIn(mark, finding)).filter(isNew)];
  });
  return ignoring({ ...draft, marks: inOrder(marks) }, draft.ignored);
}

function findingIn(passage, { start, end, suggestions, confidence }) {
  const characters = [...passage.query.text]; // The service counts code points.
  const original = characters.slice(start, end).join(""), at = passage.start + characters.slice(0, start).join("").length;
  const texts = suggestions.map(({ text }) => text);
  return { id: Math.random(), start: at, end: at + original.length, original, suggestions: texts, confidence, choice: null };
}
