// How the open file is read: its pickers, its preview and its rows. The service does all the reading.

import { fileActivity } from "./activity.js";
import { call } from "./api.js";
import { $, element } from "./dom.js";
import { state, update, watch } from "./state.js";
import { counted } from "./wording.js";

const COLUMN_PICKERS = ["column", "context_column"];
const pickers = $("reading").elements;

// A picked column is found again by its name. Within one sheet its place also does, as when its header becomes a row.
function columnIn(preview, picked) {
  if (!picked || !preview) return undefined;
  const inItsPlace = ({ value }) => value === picked.value && picked.sheet === preview.reading.sheet;
  return preview.columns.find(({ name }) => name === picked.name) ?? preview.columns.find(inItsPlace);
}

// The preview never depends on the picked columns, and the rows are read just as it shows them.
export function read(reading) {
  const { name, content } = state.file, { column, context_column, ...general } = reading;
  const ask = (path, options, activity) => {
    const given = Object.entries({ name, ...options }).filter(([, value]) => (value ?? "") !== "");
    return call(`${path}?${new URLSearchParams(given)}`, content, activity);
  };
  update({ reading, rows: [], tableView: { sortBy: "line", descending: false, search: "", shown: 0 } });
  fileActivity.start(async (activity) => {
    const preview = await ask("preview", general, activity).catch((error) => {
      if (!activity.signal.aborted) update({ preview: null });
      throw error;
    });
    update({ preview });
    const columns = { column: columnIn(preview, column)?.value, context_column: columnIn(preview, context_column)?.value };
    const { rows } = await ask("rows", { ...general, ...preview.reading, ...columns }, activity);
    update({ rows });
    const unreadable = rows.filter((row) => row.error);
    if (unreadable.length) throw new Error(`${counted(unreadable.length, "row")} cannot be read. ${unreadable[0].error}`);
    return rows.length ? "" : "The file has no rows.";
  });
}

function previewTable({ columns, rows }, chosen) {
  const row = (tag, cells) =>
    element("tr", {}, cells.map((cell, at) => element(tag, { class: columns[at].value === chosen && "chosen" }, cell)));
  return element("table", {}, row("th", columns.map(({ name }) => name)), rows.map((cells) => row("td", cells)));
}

// A picker's first choice says what it has come to.
function sayWhatWasFound(picker, value) {
  const found = !picker.value && value && [...picker.options].find((option) => option.value === value);
  picker.options[0].text = found ? `Automatic: ${found.text}` : "Automatic";
}

watch(["preview", "reading"], ({ preview, reading }) => {
  const { columns = [], sheets = [], chosen, reading: found = {} } = preview ?? {};
  const sheet = reading.sheet || found.sheet;
  pickers.sheet.replaceChildren(...(sheet ? [] : [new Option("Choose…", "")]), ...sheets.map((name) => new Option(name, name)));
  $("sheet").hidden = !sheets.length;
  for (const picker of pickers) picker.value = reading[picker.name] ?? "";
  pickers.sheet.value = sheet ?? "";
  for (const name of COLUMN_PICKERS) {
    pickers[name].replaceChildren(new Option("None", ""), ...columns.map(({ name, value }) => new Option(name, value)));
    pickers[name].value = columnIn(preview, reading[name])?.value ?? "";
  }
  sayWhatWasFound(pickers.column, chosen);
  sayWhatWasFound(pickers.input_format, found.input_format);
  sayWhatWasFound(pickers.header, found.header?.toString());
  $("preview").replaceChildren(preview ? previewTable(preview, pickers.column.value || chosen) : "");
});

$("reading").addEventListener("change", ({ target: { name, value } }) => {
  const { preview, reading } = state;
  const column = COLUMN_PICKERS.includes(name) && preview?.columns.find((each) => each.value === value);
  read({ ...reading, [name]: column ? { ...column, sheet: preview.reading.sheet } : value });
});
