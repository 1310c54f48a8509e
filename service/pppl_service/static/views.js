// Records to elements. Users' text only ever becomes text nodes.

const SHADES = JSON.parse(document.body.dataset.shades);
const REPETITIVE = Number(document.body.dataset.repetitive);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export const percent = (prob) => `${prob >= 0.001 ? (100 * prob).toFixed(1) : (100 * prob).toPrecision(1)}%`;
const rounded = (value) =>
  value === null ? "∞" : value >= 1e7 ? value.toExponential(1) : value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 2 : 0 });

// Offsets count code points, where JavaScript's strings count UTF-16 units.
export function marked(text, parts, mark) {
  const characters = [...text], line = element("div", "text");
  let at = 0;
  for (const part of parts) {
    line.append(characters.slice(at, part.start).join(""), mark(part, characters.slice(part.start, part.end).join("")));
    at = part.end;
  }
  line.append(characters.slice(at).join(""));
  if (/\p{Script=Han}/u.test(text)) line.lang = "zh";
  return line;
}

// Tokens that share a character are shown as one.
function merged(parts) {
  const whole = [];
  for (const part of parts) {
    const last = whole.at(-1);
    if (last && part.start < last.end) Object.assign(last, { end: part.end, prob: last.prob * part.prob });
    else whole.push({ ...part });
  }
  return whole;
}

function shaded(record, parts) {
  const line = marked(record.text, merged(parts), (part, source) => {
    const shade = SHADES.filter((surprise) => -Math.log(part.prob) >= surprise).length;
    const shown = source || (part.token?.trim() || part.word?.trim() ? "∎" : "");
    const token = element("span", `token shade${shade}${part.unknown ? " unknown" : ""}`, shown);
    token.dataset.tip = `${source || part.token || part.word}: probability ${percent(part.prob)}${part.unknown ? ", not in the vocabulary" : ""}`;
    token.tabIndex = -1;
    token.setAttribute("role", "button");
    token.setAttribute("aria-label", token.dataset.tip);
    token.place = { text: record.text, model: record.model, start: part.start, end: part.end };
    return token;
  });
  // One tab stop for each text; the arrow keys move within it.
  line.querySelector(".token")?.setAttribute("tabindex", "0");
  return line;
}

function scored(record, parts, ppl, label) {
  const notes = [];
  if (record.repetition >= REPETITIVE) notes.push(`${Math.round(100 * record.repetition)}% repetition, so it only looks fluent`);
  if (record.unknown) notes.push(`${record.unknown} not in the vocabulary`);
  const figure = element("div", "figure", element("strong", "", rounded(ppl)), element("span", "faint", label));
  figure.title = record.signature;
  return element("div", "result", element("div", "", shaded(record, parts), element("div", "note", notes.join("; "))), figure);
}

export function failureView({ text, error }) {
  return element("div", "card result", element("div", "", element("div", "text", text.slice(0, 300)), element("div", "note", error)));
}

export function scoreView(record) {
  const view = scored(record, record.tokens, record.ppl, "perplexity");
  view.classList.add("card");
  return view;
}

export function compareView({ scores: [pieces, whole], words }) {
  const side = (title, ...what) => element("div", "", element("h3", "faint", title), scored(...what));
  const row = (tag, [first, ...numbers]) => element("tr", "", element(tag, "text", first), ...numbers.map((cell) => element(tag, "number", cell)));
  const helped = words.filter(({ logprobs: [piece, word] }) => piece - word > 0.01);
  const table = element("table", "words", row("th", ["word", "by pieces", "whole", "given away"]));
  for (const { word, logprobs } of helped) {
    const [piece, alone] = logprobs.map(Math.exp);
    table.append(row("td", [word, percent(piece), percent(alone), `${rounded(piece / alone)}×`]));
  }
  return element(
    "div",
    "card",
    element(
      "div",
      "sides",
      side("Subwords: each piece sees the others", pieces, pieces.tokens, pieces.ppl, "per piece"),
      side("Words: each is predicted whole", whole, whole.words, whole.word_ppl, "per word"),
    ),
    helped.length ? table : element("div", "faint", "No word here is given away by its own pieces."),
  );
}

// `accept` is given the text after each correction that is clicked.
export function checkView({ text, findings }, accept) {
  const buttons = findings.map(({ original, suggestions: [best, ...others] }) => {
    const button = element("button", "typo", original, element("span", "fix", best.text));
    button.dataset.tip = `Click to accept ${best.text}${others.length ? `\nOr perhaps ${others.map((other) => other.text).join(", ")}` : ""}`;
    button.setAttribute("aria-label", `Replace ${original} with ${best.text}`);
    button.addEventListener("click", () => {
      button.replaceWith(element("ins", "", best.text));
      accept(current());
      line.querySelector(".typo")?.focus();
    });
    return button;
  });
  const line = marked(text, findings, (finding) => buttons[findings.indexOf(finding)]);
  const current = () => [...line.childNodes].map((node) => (node.firstChild ?? node).textContent).join("");
  const count = `${findings.length || "no"} likely typo${findings.length === 1 ? "" : "s"}`;
  return element("div", "card result", line, element("div", "figure faint", count));
}
