// Where a text's sentences are. In doubt two count as one, which only means that they are checked together.

const CLOSERS = String.raw`["'”’)」』）]*`;
const ABBREVIATION = String.raw`\b(?:\p{L}|Mrs?|Ms|Dr|Prof|St|Mt|Jr|vs|cf|etc|al)`;
const FULL_STOP = String.raw`(?<!${ABBREVIATION}|\.)\.(?=\s)`;
// After a question or a quotation the sentence may go on, as in: “Why?” he asked.
const OTHER_STOP = String.raw`(?:[!?]|\.(?!\s))${CLOSERS}(?=\s+[^\s\p{Ll}])`;
const END = new RegExp(String.raw`[。！？]+${CLOSERS}|${FULL_STOP}|${OTHER_STOP}|\n|$`, "gu");

// Each is { start, end }, without the white space around it.
export function sentenceSpans(text) {
  const spans = [];
  let from = 0;
  for (const { 0: mark, index } of text.matchAll(END)) {
    const to = index + mark.length, sentence = text.slice(from, to).trimStart();
    const start = to - sentence.length;
    if (sentence) spans.push({ start, end: start + sentence.trimEnd().length });
    from = to;
  }
  return spans;
}
