// What a tab is busy with: its progress bar, its Stop button, its offer of Fast and its line of status.

import { $ } from "./dom.js";
import { state, update, watch } from "./state.js";

const NOTE_MILLISECONDS = 4000;

const failureOf = ({ message, code }) => ({ message, failed: true, unreachable: code === "unreachable" });

// `key` names the part of the state: { running, share, offer, message, failed, unreachable }.
function activityOf(key, id) {
  const [progress, stopButton, status, offerButton] = $(id).children;
  let current = new AbortController();

  watch([key, "keyRequest"], ({ [key]: { running, share, offer, message = "", failed = false }, keyRequest }) => {
    const needsKey = running && keyRequest;
    stopButton.hidden = !running;
    progress.hidden = !running || needsKey;
    if (share) progress.value = share;
    else progress.removeAttribute("value");
    status.textContent = needsKey ? "Enter the service's key at the top of the page to go on." : message;
    status.classList.toggle("failed", failed);
    offerButton.hidden = !offer || needsKey;
    offerButton.textContent = offer ?? "";
  });
  watch(["reachable"], ({ reachable }) => {
    if (reachable && state[key].unreachable) say("The service is back. Try again.");
  });

  function stop(message = "") {
    current.abort();
    update({ [key]: { message } });
  }
  stopButton.addEventListener("click", () => stop("Stopped."));

  // Starting anything stops what was running, and the service drops its work too.
  async function start(task) {
    current.abort();
    const { signal } = (current = new AbortController());
    const show = (activity) => signal.aborted || update({ [key]: activity });
    let latest;
    const report = (progress) => show((latest = { running: true, ...progress }));
    report({ message: "Working…" });
    try {
      show({ message: await task({ signal, report, wait: (message) => show({ ...latest, message }), resume: () => show(latest) }) });
    } catch (error) {
      show(failureOf(error));
    }
  }

  function say(message, failed = false) {
    update({ [key]: { ...state[key], message, failed, unreachable: false } });
  }

  // Says something for a moment, such as that the text was copied.
  function note(message) {
    const before = state[key];
    say(message);
    const noted = state[key];
    setTimeout(() => state[key] === noted && update({ [key]: before.running ? before : {} }), NOTE_MILLISECONDS);
  }

  const fail = (error) => update({ [key]: { ...state[key], ...failureOf(error) } });
  const clear = () => state[key].running || update({ [key]: {} });
  const onOffer = (handle) => offerButton.addEventListener("click", handle);
  return { start, stop, say, note, fail, clear, onOffer };
}

export const textActivity = activityOf("textActivity", "text-activity");
export const fileActivity = activityOf("fileActivity", "file-activity");
