// The draft outlasts the page. Each tab keeps its own, and a new tab starts from the one that was last edited.
// A tab sets aside what other tabs write, so that its next edit cannot replace the only copy of that.

import { textActivity } from "./activity.js";
import { EMPTY, REJECTED, checkedWith, typed } from "./draft.js";
import { isOwnWriting } from "./examples.js";
import { addIgnored } from "./ignore-list.js";
import { state, update, watch } from "./state.js";
import { onStoredByAnotherTab, store, stored } from "./storage.js";

const NAME = "draft 1";

// Release 0.3.0 stored a list of `marks`. After an edit they could be stale, so only its rejections are then kept.
function fromMarks({ text, marks, editedSinceCheck }) {
  const findings = marks.filter((mark) => mark.suggestions && !mark.hiddenUntil && (!editedSinceCheck || mark.choice === REJECTED));
  const sentences = typed(EMPTY, text).sentences.map((sentence) => {
    const own = findings.filter(({ start, end }) => sentence.start <= start && start < sentence.end && end <= sentence.end);
    return { ...checkedWith(sentence, own), checked: own.length > 0 && !editedSinceCheck };
  });
  return { text, sentences };
}

// Gives { tab, draft, action }, or null.
function read(area) {
  const saved = stored(area, NAME);
  if (!saved?.draft?.marks) return saved;
  const upgraded = { tab: Math.random(), draft: { ...fromMarks(saved.draft), setAside: saved.setAside.map(fromMarks) }, action: saved.action };
  if (addIgnored(saved.draft.ignored)) store(area, NAME, upgraded);
  return upgraded;
}

// Undo keeps them too. What that tab wrote earlier makes way, so emptying its box also removes its writing from here.
function setAsideWritingOf({ tab, draft: theirs }) {
  const writing = [...theirs.setAside, theirs].filter((each) => !each.from && isOwnWriting(each));
  const withWriting = (draft) => {
    const others = draft.setAside.filter(({ from }) => from !== tab);
    const unknown = writing.filter(({ text }) => ![draft, ...others].some((each) => each.text === text));
    return { ...draft, setAside: [...unknown.map(({ text, sentences }) => ({ text, sentences, from: tab })), ...others] };
  };
  update({ draft: withWriting(state.draft), past: state.past.map(withWriting), future: state.future.map(withWriting) });
}

const own = read("sessionStorage"), latest = read("localStorage");
const tab = own?.tab ?? Math.random();
const { draft = EMPTY, action = "score" } = own ?? latest ?? {};
let isLatest = !own || !latest || latest.tab === tab;
let savedDraft = draft;

update({ draft, action });
if (!isLatest) setAsideWritingOf(latest);

onStoredByAnotherTab(NAME, () => {
  isLatest = false;
  const saved = read("localStorage");
  if (saved) setAsideWritingOf(saved);
});

watch(["draft", "action"], ({ draft, action }) => {
  isLatest ||= draft.text !== savedDraft.text;
  const saved = { tab, draft, action: draft.text && action === "check" ? action : "score" };
  // To open the page is no edit, so it leaves the latest draft alone.
  const areas = isLatest && draft !== savedDraft ? ["sessionStorage", "localStorage"] : ["sessionStorage"];
  const failed = areas.filter((area) => !store(area, NAME, saved));
  if (failed.length && draft.text) textActivity.say("The browser will not store this draft, so copy it before you leave.", true);
  savedDraft = draft;
});
