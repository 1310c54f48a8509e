// A file's results: a table that sorts and searches, and its downloads.

import { fileActivity } from "./activity.js";
import { request } from "./api.js";
import { $, drawList, element, onPress } from "./dom.js";
import { recordOf, shownSettings } from "./file-scores.js";
import { heatMap, notesOf } from "./heat-map.js";
import { state, update, watch } from "./state.js";
import { counted, rounded } from "./wording.js";

const PAGE_ROWS = 100;
const LONGEST_SHOWN = 600;
const collator = new Intl.Collator(undefined, { numeric: true });

const wrapped = (name) => element("div", {}, name);

// `value` is what a column sorts by, and undefined where a row has none.
const COLUMNS = {
  line: { kind: "number faint", value: ({ row }) => row.line },
  id: { kind: "name faint", value: ({ row }) => row.id ?? undefined, show: wrapped },
  fluency: { kind: "number", value: ({ record }) => record.fluency, show: rounded },
  perplexity: { kind: "number", value: ({ record }) => (record.error ? undefined : (record.ppl ?? Infinity)), show: rounded },
  text: { kind: "prose", value: ({ row }) => row.text, show: (_, entry) => textCell(entry) },
  model: { kind: "name faint", value: ({ record }) => record.model?.split(/[/\\]/).at(-1), show: wrapped },
};

function textCell({ row, record }) {
  const characters = [...record.text];
  const text = characters.length > LONGEST_SHOWN ? `${characters.slice(0, LONGEST_SHOWN).join("")}…` : record.text;
  const tokens = record.tokens?.filter(({ end }) => end <= LONGEST_SHOWN);
  return [heatMap({ ...record, text, tokens, context: row.context }), notesOf(record)];
}

const scoredRows = (settings) => state.rows.map((row) => ({ row, record: recordOf(row, settings) })).filter(({ record }) => record);

// Only the file's own cells are searched.
function matching(entries, search) {
  const wanted = search.trim().toLowerCase();
  const has = (value) => (value && typeof value === "object" ? Object.values(value).some(has) : String(value ?? "").toLowerCase().includes(wanted));
  return wanted ? entries.filter(({ row }) => has([row.text, row.id, row.fields])) : entries;
}

// Rows without a value come last in either order.
function sorted(entries, { sortBy, descending }) {
  const { value } = COLUMNS[sortBy], has = (entry) => value(entry) !== undefined;
  const order = (one, other) => (typeof one === "string" ? collator.compare(one, other) : one - other || 0);
  const ordered = entries.filter(has).sort((one, other) => (descending ? -1 : 1) * order(value(one), value(other)));
  return [...ordered, ...entries.filter((entry) => !has(entry))];
}

function heading([name, order]) {
  const button = element("button", { id: `sort-${name}`, value: name }, name);
  return element("th", { class: COLUMNS[name].kind, "aria-sort": order }, button);
}

function tableRow(entry, names) {
  const cells = names.map((name) => {
    const { kind, value, show = String } = COLUMNS[name], found = value(entry);
    return element("td", { class: kind, "data-label": name !== "text" && name }, found !== undefined && show(found, entry));
  });
  return element("tr", {}, cells);
}

watch(["rows", "fileScores", "fileSettings", "tableView"], ({ rows, reading, fileSettings, tableView: view }) => {
  const settings = shownSettings(), entries = scoredRows(settings), failed = entries.filter(({ record }) => record.error).length;
  const isWhole = entries.length === rows.length, found = matching(entries, view.search);
  $("file-results").hidden = !rows.length || !(isWhole || entries.some(({ row }) => !row.error));
  const done = isWhole ? counted(rows.length, "row") : `${entries.length.toLocaleString("en")} of ${counted(rows.length, "row")}`;
  $("file-count").textContent = `${done}${failed ? `, ${failed.toLocaleString("en")} not scored` : ""}`;
  const earlier = `These are the scores of ${settings.model ?? state.models[0]?.id}, ${settings.fast ? "with" : "without"} “Fast”. Press Score for new ones.`;
  $("file-settings-note").textContent = JSON.stringify(settings) === JSON.stringify(fileSettings) ? "" : earlier;
  $("file-fluency-key").hidden = !entries.some(({ record }) => "fluency" in record);
  $("download-label").textContent = isWhole ? "Download" : "Download this part";
  $("matches").textContent = view.search && `${counted(found.length, "row")} found`;
  if ($("search").value !== view.search) $("search").value = view.search;
  $("more").hidden = found.length <= view.shown + PAGE_ROWS;

  const names = Object.keys(COLUMNS).filter((name) => entries.some((entry) => COLUMNS[name].value(entry) !== undefined));
  const orders = names.map((name) => [name, name === view.sortBy && (view.descending ? "descending" : "ascending")]);
  drawList($("rows").tHead.rows[0], orders, heading, String);
  const page = sorted(found, view).slice(0, view.shown + PAGE_ROWS);
  drawList($("rows").tBodies[0], page, (entry) => tableRow(entry, names), ({ row }) => JSON.stringify([row.line, names, reading, settings]));
});

// JavaScript would reorder columns named by numbers and round long ids, so `fields` is passed on as it came.
const withFields = (record, { line, fields_json }) => `${JSON.stringify({ text: record.text, line, ...record }).slice(0, -1)},"fields":${fields_json}}`;

async function download(format) {
  const entries = scoredRows(shownSettings()), total = state.rows.length, scores = state.fileScores;
  const part = entries.length < total ? `.partial-${entries.length}-of-${total}` : "";
  const name = `${state.file.name.replace(/\.\w+(\.(gz|bz2|xz|zstd?))?$/i, "")}${part}.scores.${format}`;
  const list = (shape) => `[\n${entries.map(({ row, record }) => withFields(shape(record), row)).join(",\n")}\n]\n`;
  const content =
    format === "json"
      ? new Blob([list((record) => record)], { type: "application/json" })
      : await request("report", `{"format":"${format}","records":${list(({ tokens, words, ...rest }) => rest)}}`);
  const link = element("a", { href: URL.createObjectURL(content), download: name });
  link.click();
  update({ downloadedScores: scores });
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

const changeView = (changes) => update({ tableView: { ...state.tableView, ...changes } });
$("rows").tHead.addEventListener("click", ({ target: { value } }) => {
  if (value) changeView({ sortBy: value, descending: state.tableView.sortBy === value && !state.tableView.descending });
});
$("search").addEventListener("input", ({ target }) => changeView({ search: target.value, shown: 0 }));
$("more").addEventListener("click", () => changeView({ shown: state.tableView.shown + PAGE_ROWS }));
onPress($("downloads"), ({ value }) => download(value).catch((error) => fileActivity.fail(error)));
