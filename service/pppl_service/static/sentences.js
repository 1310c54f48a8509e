// Where a text's sentences are. In doubt two count as one, which only means that they are checked together.

const CLOSERS = String.raw`["'”’)」』）]*`;
const ABBREVIATION = String.raw`\b(?:\p{L}|Mrs?|Ms|Dr|Prof|St|Mt|Jr|vs)`; // An initial, or a title before a name.
const LATIN_END = String.raw`(?:(?<!${ABBREVIATION})\.|[!?])${CLOSERS}(?=\s+["'“‘(]*[\p{Lu}\p{Lo}])`;
const END = new RegExp(String.raw`[。！？]+${CLOSERS}|${LATIN_END}|\n|$`, "gu");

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
