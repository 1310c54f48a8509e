// The cards of Score and of Subwords and words: one for each line of the draft.

import { textActivity } from "./activity.js";
import { $, CONSTANTS, drawList, element } from "./dom.js";
import { heatMap, notesOf } from "./heat-map.js";
import { inParts } from "./parts.js";
import { state, update, watch } from "./state.js";
import { percent, rounded } from "./wording.js";

const LONGEST_FAILURE_SHOWN = 300;

// `action` is score or compare.
export function scoreLines(action) {
  const lines = state.draft.text.split("\n").filter((line) => line.trim());
  update({ action, results: [] });
  textActivity.start(async (activity) => {
    for await (const part of inParts(action, lines, state.textSettings, activity)) {
      update({ results: [...state.results, ...part.map(([, result]) => result)] });
    }
  });
}

const figure = (value, label, kind = "") =>
  element("div", { class: `figure ${kind}` }, element("strong", {}, rounded(value)), element("span", { class: "faint" }, label));

function failureCard({ text, error }) {
  const shown = heatMap({ text: [...text].slice(0, LONGEST_FAILURE_SHOWN).join("") });
  return element("div", { class: "card result" }, element("div", {}, shown, notesOf({ error })));
}

function scoreCard(record) {
  const { fluency, ppl, signature } = record;
  const figures = element(
    "div",
    { class: "figures", title: signature },
    fluency !== undefined && figure(fluency, "fluency", fluency < CONSTANTS.acceptable ? "low" : ""),
    figure(ppl, "perplexity"),
  );
  return element("div", { class: "card result" }, element("div", {}, heatMap(record), notesOf(record)), figures);
}

// The figures and labels are those of `pppl compare`.
function compareCard({ scores: [byToken, byWord], words }) {
  const side = (title, record, parts) => {
    const totals = ["pseudo-perplexity ", element("strong", {}, rounded(record.ppl)), `, ${rounded(record.bits_per_character)} bits a character`];
    return element("div", { class: "side" }, element("h3", { class: "faint" }, title), heatMap(record, parts), element("div", {}, totals), notesOf(record));
  };
  const headings = ["word", "ln P token", "ln P word", "given away", "pieces, each with the others in view"];
  const classes = ["word", "number", "number", "number", "prose"];
  const row = (tag, cells) => element("tr", {}, cells.map((cell, at) => element(tag, { class: classes[at], "data-label": headings[at].split(",")[0] }, cell || null)));
  const rows = words.map(({ word, start, end, logprobs: [apart, whole] }) => {
    const pieces = byToken.tokens.filter((token) => start <= token.start && token.start < end);
    const numbers = [apart, whole, apart === null || whole === null ? null : apart - whole].map((value) => value !== null && rounded(value));
    return pieces.length > 1 && row("td", [word, ...numbers, pieces.map(({ token, prob }) => `${token}\u00a0${percent(prob)}`).join("\u2003")]);
  });
  const sides = [side("token: each piece sees the others", byToken), side("word: each word is predicted whole", byWord, byWord.words)];
  const table = element("table", { class: "words stacks" }, element("thead", {}, row("th", headings)), element("tbody", {}, rows));
  const none = element("div", { class: "faint" }, "Each word here is one piece, so none is given away.");
  return element("div", { class: "card" }, element("div", { class: "sides" }, sides), rows.some(Boolean) ? table : none);
}

watch(["results", "action"], ({ results, action }) => {
  $("scores").hidden = action === "check" || !results.length;
  $("fluency-key").hidden = !results.some((result) => "fluency" in result);
  drawList($("results"), results, (result) => (result.error ? failureCard : result.scores ? compareCard : scoreCard)(result));
});
