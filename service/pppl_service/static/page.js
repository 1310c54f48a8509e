// Where the page starts: its tabs, its key, its models and the main buttons.

import { textActivity } from "./activity.js";
import { call } from "./api.js";
import { $, onPress } from "./dom.js";
import { showExample } from "./examples.js";
import { followResults } from "./following.js";
import { proofread } from "./proofreading.js";
import { scoreLines } from "./scores.js";
import { state, update, watch } from "./state.js";
import "./file.js";
import "./findings.js";
import "./saved-draft.js";
import "./table.js";

const RETRY_MILLISECONDS = 5000;

function run(action) {
  if (!state.draft.text.trim()) textActivity.say("Type a sentence first, or try an example.");
  else if (action === "check") proofread();
  else scoreLines(action);
}

onPress($("actions"), ({ value }) => {
  run(value);
  followResults();
});
onPress($("examples"), ({ value, dataset }) => {
  if (!value) return;
  showExample(dataset.text);
  run(value);
  followResults();
});
textActivity.onOffer(() => {
  update({ textSettings: { ...state.textSettings, fast: true } });
  run(state.action);
});
$("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run("score");
});

onPress($("tabs"), ({ value }) => update({ tab: value }));
watch(["tab"], ({ tab }) => {
  for (const button of $("tabs").children) {
    button.setAttribute("aria-pressed", button.value === tab);
    $(`${button.value}-tab`).hidden = button.value !== tab;
  }
});

$("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  state.keyRequest?.give($("key").value.trim());
});
watch(["keyRequest"], ({ keyRequest }) => {
  $("key-form").hidden = !keyRequest;
  $("key-problem").textContent = keyRequest?.wasWrong ? "That key is wrong." : "";
  if (!keyRequest) return;
  $("key").focus();
  $("key").select();
});

// The text and the file each have their own settings, so that trying a sentence leaves a file's run alone.
for (const [key, id] of [["textSettings", "text-settings"], ["fileSettings", "file-settings"]]) {
  const { model, fast } = $(id).elements;
  // The first model is the service's default, which a request need not name.
  $(id).addEventListener("change", () => update({ [key]: { model: model.selectedIndex > 0 ? model.value : null, fast: fast.checked } }));
  watch(["models"], ({ models }) => model.replaceChildren(...models.map(({ id }) => new Option(id))));
  watch([key], ({ [key]: settings }) => (fast.checked = settings.fast));
}
watch(["models", "textSettings"], ({ models, textSettings }) => {
  const model = models.find(({ id }) => id === textSettings.model) ?? models[0];
  for (const button of document.querySelectorAll("button[value=compare]")) button.hidden = model?.maskable === false;
});

function listModels() {
  call("models").then(({ models }) => update({ models }), () => setTimeout(listModels, RETRY_MILLISECONDS));
}
listModels();
