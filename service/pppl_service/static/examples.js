// Examples take the draft's place, and the writer's own text is set aside until it is asked for.

import { textActivity } from "./activity.js";
import { $, onPress } from "./dom.js";
import { EMPTY, decided, typed } from "./draft.js";
import { commit } from "./editor.js";
import { state, watch } from "./state.js";

const EXAMPLES = [...$("examples").querySelectorAll("[data-text]")].map(({ dataset }) => dataset.text);

// An example stays one when its findings are accepted.
export const isOwnWriting = (draft) => Boolean(draft.text.trim()) && !EXAMPLES.includes(decided(draft, () => null).text);

const worthKeeping = ({ text, sentences }) => [{ text, sentences }].filter(isOwnWriting);

export function showExample(text) {
  commit({ ...typed(EMPTY, text), setAside: [...state.draft.setAside, ...worthKeeping(state.draft)] });
}

// Writing that is in the box goes to the far end of those set aside, so that pressing again reaches each in turn.
onPress($("bring-back"), () => {
  const { setAside } = state.draft, { text, sentences } = setAside.at(-1);
  const action = sentences.some(({ checked }) => checked) ? "check" : "score";
  textActivity.stop();
  commit({ text, sentences, setAside: [...worthKeeping(state.draft), ...setAside.slice(0, -1)] }, { results: [], action });
  $("text").focus();
});

watch(["draft"], ({ draft }) => {
  $("bring-back").hidden = !draft.setAside.length;
  if (draft.setAside.length) $("bring-back").textContent = isOwnWriting(draft) ? "Swap with my other draft" : "Back to my draft";
});
