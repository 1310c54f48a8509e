// A text with each token shaded by its surprise, and what is said of a token on hover, focus or click.

import { call } from "./api.js";
import { $, CONSTANTS, element } from "./dom.js";
import { explained, percent } from "./wording.js";

const tip = $("tip");
const unasked = new WeakMap(); // A token's element, and the request for what the model expected there.

// Tokens that share a character are shown as one.
function merged(parts) {
  const whole = [];
  for (const part of parts) {
    const last = whole.at(-1), logprob = part.logprob ?? -Infinity;
    if (last && part.start < last.end) Object.assign(last, { end: part.end, logprob: last.logprob + logprob, unknown: last.unknown || part.unknown });
    else whole.push({ ...part, logprob });
  }
  return whole;
}

// A word that the model expected is not worth pointing at.
const weakestOf = ({ weakest }) => (weakest?.expected?.toLowerCase() === weakest?.text.toLowerCase() ? undefined : weakest);

export function heatMap(record, parts = record.tokens ?? []) {
  const characters = [...record.text]; // The service counts code points.
  const line = element("div", { class: "text", lang: /\p{Script=Han}/u.test(record.text) && "zh" });
  const whole = merged(parts), weakest = weakestOf(record);
  let at = 0;
  for (const part of whole) {
    const source = characters.slice(part.start, part.end).join(""), name = source || part.token || part.word;
    const shade = CONSTANTS.shades.filter((surprise) => -part.logprob >= surprise).length, isLeast = weakest?.start <= part.start && part.start < weakest.end;
    const remarks = [`probability ${percent(Math.exp(part.logprob))}`, isLeast && "the most out of place", part.unknown && "unknown to the model"];
    const classes = ["token", `shade${shade}`, isLeast && "least", part.unknown && "unknown", part.start === characters.length && "end"];
    const token = element(
      "span",
      {
        class: classes.filter(Boolean).join(" "),
        role: "button",
        tabindex: part === whole[0] ? 0 : -1, // One tab stop for each text; the arrow keys move within it.
        "aria-label": `${name}: ${remarks.filter(Boolean).join(", ")}`,
      },
      source,
    );
    unasked.set(token, { text: record.text, context: record.context, model: record.model, span: [part.start, part.end], count: 5 });
    line.append(characters.slice(at, part.start).join(""), token);
    at = part.end;
  }
  line.append(characters.slice(at).join(""));
  return line;
}

export function notesOf({ error, repetition, flaw, unknown }) {
  const notes = [
    repetition >= CONSTANTS.repetitive && `${Math.round(100 * repetition)}% repetition, which lowers its perplexity`,
    flaw !== "repetitive" && flaw,
    unknown && `${unknown} unknown`,
  ];
  return element("div", { class: "note" }, error ? explained({ message: error }) : notes.filter(Boolean).join("; "));
}

function showTip(token) {
  tip.hidden = !token?.matches?.(".token");
  if (tip.hidden) return;
  tip.textContent = token.getAttribute("aria-label");
  tip.style.left = "0";
  const box = token.getBoundingClientRect(), room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(8, Math.min(box.left, room))}px`;
  const below = box.bottom + 8, fitsBelow = below + tip.offsetHeight <= document.documentElement.clientHeight;
  tip.style.top = `${scrollY + (fitsBelow ? below : Math.max(0, box.top - 8 - tip.offsetHeight))}px`;
}

async function showExpected(token) {
  const query = unasked.get(token), [summary] = token.getAttribute("aria-label").split("\n");
  if (!unasked.delete(token)) return;
  let more;
  try {
    const { suggestions } = (await call("suggest", query)).results[0];
    more = ["The model expected:", ...suggestions.map(({ token, prob }) => `${percent(prob)}\u2003${token}`)];
  } catch (error) {
    unasked.set(token, query);
    more = [error.message];
  }
  token.setAttribute("aria-label", [summary, ...more].join("\n"));
  if (token === document.activeElement) showTip(token);
}

for (const kind of ["pointerover", "focusin"]) document.addEventListener(kind, ({ target }) => showTip(target));
document.addEventListener("focusout", () => showTip(null));
document.addEventListener("click", ({ target }) => target.matches(".token") && showExpected(target));
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape") showTip(null);
  if (!target.matches(".token")) return;
  const next = { ArrowRight: target.nextElementSibling, ArrowLeft: target.previousElementSibling }[key];
  if (next || key === "Enter" || key === " ") event.preventDefault();
  if (key === "Enter" || key === " ") showExpected(target);
  next?.focus();
});
