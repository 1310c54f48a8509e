// Opening a file, which is chosen or dropped. Results that have not been downloaded are never discarded unasked.

import { fileActivity } from "./activity.js";
import { $, CONSTANTS } from "./dom.js";
import { read } from "./reading.js";
import { state, update, watch } from "./state.js";
import { counted } from "./wording.js";

const hasUnsavedResults = () => state.fileScores.size > 0 && state.fileScores !== state.downloadedScores;

async function open(chosen) {
  update({ tab: "file" });
  if (chosen.size > CONSTANTS.fileBytes) {
    return fileActivity.say(`${chosen.name} is larger than the ${counted(CONSTANTS.fileBytes, "byte")} that this service takes. Split it into smaller files.`, true);
  }
  // A copy, since the file may be changed or removed while it is open here.
  const content = await chosen.arrayBuffer().catch(() => null);
  if (!content) return fileActivity.say(`${chosen.name} cannot be opened. Choose a file, not a folder.`, true);
  if (hasUnsavedResults() && !confirm(`The scores of ${state.file.name} have not been downloaded. Discard them and open ${chosen.name}?`)) return;
  update({ file: { name: chosen.name, content: new Blob([content]) }, preview: null, fileScores: new Map() });
  read({});
}

watch(["file"], ({ file }) => {
  $("file-name").textContent = file?.name ?? "Or drop one anywhere: plain text, TSV, CSV, JSON Lines, Excel or Parquet.";
  $("file-name").classList.toggle("faint", !file);
  $("file-details").hidden = !file;
});

$("choose").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", async ({ target }) => {
  if (target.files.length) await open(target.files[0]);
  target.value = "";
});
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
    if (kind === "drop") open(event.dataTransfer.files[0]);
  });
}
window.addEventListener("beforeunload", (event) => (state.fileActivity.running || hasUnsavedResults()) && event.preventDefault());
