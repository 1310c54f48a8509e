// After a press, the page scrolls to the results as they come, until the reader takes over.

import { $ } from "./dom.js";
import { state, watch } from "./state.js";

const MARGIN_PIXELS = 8;
const phone = matchMedia("(max-width: 40rem)");
let isFollowing = false;

// On a large screen the draft stays in view if the first result is. The line of status always does.
function reveal() {
  const status = $("text-activity"), results = $(state.action === "check" ? "proofreading" : "scores");
  const last = results.hidden ? status : results, first = results.querySelector(".finding, .card") ?? last;
  if (!phone.matches && first.getBoundingClientRect().bottom <= innerHeight) return;
  const distance = Math.min(last.getBoundingClientRect().bottom + MARGIN_PIXELS - innerHeight, status.getBoundingClientRect().top);
  if (distance > 0) scrollBy(0, distance);
}

export function followResults() {
  isFollowing = state.textActivity.running;
  reveal();
}

for (const kind of ["wheel", "pointerdown", "keydown", "input"]) {
  document.addEventListener(kind, () => (isFollowing = false), { passive: true });
}
watch(["draft", "results", "textActivity"], ({ textActivity: { running } }) => {
  if (isFollowing) queueMicrotask(reveal); // By then every part of the page has been drawn.
  isFollowing &&= running;
});
