// What a tab is busy with: its progress bar, its Stop button and its line of status.

import { $ } from "./dom.js";
import { state, update, watch } from "./state.js";

// `key` names the part of the state: { running, share, message, failed }.
function activityOf(key, id) {
  const [progress, stopButton, status] = $(id).children;
  let current = new AbortController();

  watch([key], ({ [key]: { running, share, message = "", failed = false } }) => {
    progress.hidden = stopButton.hidden = !running;
    if (share) progress.value = share;
    else progress.removeAttribute("value");
    status.textContent = message;
    status.classList.toggle("failed", failed);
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
    const report = (message, share = state[key].share) => show({ running: true, message, share });
    report("Working…", 0);
    try {
      show({ message: await task({ signal, report }) });
    } catch (error) {
      show({ message: error.message, failed: true });
    }
  }

  const say = (message, failed = false) => update({ [key]: { ...state[key], message, failed } });
  return { start, stop, say };
}

export const textActivity = activityOf("textActivity", "text-activity");
export const fileActivity = activityOf("fileActivity", "file-activity");
