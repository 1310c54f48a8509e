// Opening a file, choosing how it is read, and scoring its rows. The service does all the reading.

import { fileActivity } from "./activity.js";
import { call, inParts } from "./api.js";
import { $, CONSTANTS, element, onPress } from "./dom.js";
import { state, update, watch } from "./state.js";
import { counted } from "./wording.js";

const UNSCORED = { logprob: null, ppl: null, length: 0, unknown: 0, repetition: 0, model: null, signature: null };
const pickers = $("reading").elements;

const keyOf = ({ text, context }, settings) => JSON.stringify([text, context, settings]);

// The row's record under the present settings, if it has been scored.
export function recordOf(row) {
  const result = row.error ? { text: row.text, error: row.error } : state.fileScores.get(keyOf(row, state.fileSettings));
  return result?.error ? { text: result.text, ...UNSCORED, ...result } : result;
}

async function open(chosen) {
  update({ tab: "file" });
  if (chosen.size > CONSTANTS.fileBytes) {
    return fileActivity.say(`${chosen.name} is larger than the ${counted(CONSTANTS.fileBytes, "byte")} that this service takes. Split it into smaller files.`, true);
  }
  // A copy, since the file may be changed or removed while it is open here.
  const content = await chosen.arrayBuffer().catch(() => null);
  if (!content) return fileActivity.say(`${chosen.name} cannot be opened. Choose a file, not a folder.`, true);
  update({ file: { name: chosen.name, content: new Blob([content]) }, preview: null, fileScores: new Map() });
  read({});
}

function read(reading) {
  const { name, content } = state.file;
  const query = new URLSearchParams(Object.entries({ name, ...reading }).filter(([, value]) => value));
  update({ reading, rows: [], tableView: { sortBy: "line", descending: false, search: "", shown: 0 } });
  fileActivity.start(async (activity) => {
    // Whatever keeps the file from having a preview is reported when its rows are read.
    const preview = await call(`preview?${query}`, content, activity).catch(() => null);
    activity.signal.throwIfAborted();
    update({ preview });
    const { rows } = await call(`rows?${query}`, content, activity);
    update({ rows });
    const unreadable = rows.filter((row) => row.error);
    if (unreadable.length) throw new Error(`${counted(unreadable.length, "row")} cannot be read. ${unreadable[0].error}`);
    return rows.length ? "" : "The file has no rows.";
  });
}

function scoreRemaining() {
  const settings = state.fileSettings;
  const texts = state.rows.filter((row) => !recordOf(row)).map(({ text, context }) => ({ text, context }));
  fileActivity.start(async (activity) => {
    for await (const part of inParts("score", texts, settings, activity)) {
      update({ fileScores: new Map([...state.fileScores, ...part.map(([text, record]) => [keyOf(text, settings), record])]) });
    }
  });
}

function previewTable({ columns, chosen, rows }) {
  const row = (tag, cells) =>
    element("tr", {}, cells.map((cell, at) => element(tag, { class: columns[at].value === chosen && "chosen" }, cell)));
  return element("table", {}, row("th", columns.map(({ name }) => name)), rows.map((cells) => row("td", cells)));
}

watch(["file", "preview", "reading"], ({ file, preview, reading }) => {
  $("file-name").textContent = file?.name ?? "Or drop one anywhere: plain text, TSV, CSV, JSON Lines, Excel or Parquet.";
  $("file-name").classList.toggle("faint", !file);
  $("file-details").hidden = !file;
  $("preview").replaceChildren(preview ? previewTable(preview) : "");
  $("sheet").hidden = (reading.input_format || (/\.(xls[xmb]?|ods)$/i.test(file?.name) && "xlsx")) !== "xlsx";
  const columns = preview?.columns ?? [], found = !reading.column && columns.find(({ value }) => value === preview.chosen);
  for (const [name, unset] of [["column", found ? `Automatic: ${found.name}` : "Automatic"], ["context_column", "None"]]) {
    const listed = columns.some(({ value }) => value === reading[name]) || !reading[name] ? columns : [...columns, { name: reading[name], value: reading[name] }];
    pickers[name].replaceChildren(new Option(unset, ""), ...listed.map(({ name, value }) => new Option(name, value)));
  }
  for (const picker of pickers) picker.value = reading[picker.name] ?? "";
});

watch(["rows", "fileScores", "fileSettings", "fileActivity"], ({ rows, fileActivity: { running } }) => {
  const readable = rows.filter((row) => !row.error), left = readable.filter((row) => !recordOf(row)).length;
  $("score-file").disabled = Boolean(running) || !left;
  $("score-file").textContent = !left ? "Score" : left < readable.length ? `Continue: ${counted(left, "row")} left` : `Score ${counted(rows.length, "row")}`;
});

for (const kind of ["change", "submit"]) {
  $("reading").addEventListener(kind, (event) => {
    event.preventDefault();
    read(Object.fromEntries(new FormData($("reading"))));
  });
}
$("file-settings").addEventListener("change", () => state.rows.length && fileActivity.stop());
onPress($("score-file"), scoreRemaining);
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
window.addEventListener("beforeunload", (event) => state.fileActivity.running && event.preventDefault());
