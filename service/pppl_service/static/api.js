// Calls to the service. They wait for a key, and for as long as Retry-After says.

import { state, update } from "./state.js";
import { explained } from "./wording.js";

const TOO_LARGE = ["too_much_work", "too_many_texts", "body_too_large"];
const PART_MILLISECONDS = 1500;

let key = "";
let awaitedKey;

function askForKey() {
  if (!state.keyRequest) {
    awaitedKey = new Promise((resolve) => {
      const give = (given) => {
        // A header holds bytes, and fetch refuses any character that is not one.
        key = String.fromCharCode(...new TextEncoder().encode(given));
        update({ keyRequest: null });
        resolve();
      };
      update({ keyRequest: { wasWrong: Boolean(key), give } });
    });
  }
  return awaitedKey;
}

function unlessStopped(promise, signal) {
  return new Promise((resolve, reject) => {
    signal?.addEventListener("abort", () => reject(signal.reason), { once: true });
    promise.then(resolve);
  });
}

const unreachable = (error) => Promise.reject(error instanceof TypeError ? new Error("The service cannot be reached.") : error);

// `body` is a Blob, or JSON as a string. Returns the whole answer as a Blob.
export async function request(path, body, { signal, report } = {}) {
  for (;;) {
    const sentKey = key, headers = { "Content-Type": body instanceof Blob ? "application/octet-stream" : "application/json" };
    if (key) headers.Authorization = `Bearer ${key}`;
    const response = await fetch(`v1/${path}`, { method: body ? "POST" : "GET", body, headers, signal }).catch(unreachable);
    const content = await response.blob().catch(unreachable);
    if (response.ok) return content;
    const ofProxy = { code: response.status === 413 ? "body_too_large" : "", message: `The server answered ${response.status}.` };
    const error = (await new Response(content).json().catch(() => null))?.error ?? ofProxy;
    const seconds = Number(response.headers.get("Retry-After"));
    if (error.code === "unauthorized") {
      if (key === sentKey) await unlessStopped(askForKey(), signal);
    } else if (seconds) {
      report?.(error.code === "loading" ? "The models are loading…" : "The service is busy. Waiting for a turn…");
      await unlessStopped(new Promise((resolve) => setTimeout(resolve, 1000 * Math.min(seconds, 10))), signal);
    } else {
      throw Object.assign(new Error(explained(error)), { code: error.code });
    }
  }
}

export async function call(path, body, activity) {
  const content = await request(path, body instanceof Blob ? body : JSON.stringify(body), activity);
  const answer = JSON.parse(await content.text());
  activity?.signal.throwIfAborted();
  return answer;
}

// Yields [text, result] pairs, about a second's work at a time. A text is a string, or { text, context }.
export async function* inParts(path, texts, settings, activity) {
  const size = (text) => (text.text ?? text).length + 1;
  let budget = 100;
  for (let start = 0, end = 0; start < texts.length; start = end) {
    let sent = 0;
    while (end < texts.length && sent < budget) sent += size(texts[end++]);
    const part = texts.slice(start, end), began = performance.now();
    const results = await resultsOf(path, part, settings, activity);
    budget = Math.max(1, sent * Math.min(4, PART_MILLISECONDS / (performance.now() - began)));
    activity.signal.throwIfAborted();
    activity.report("Working…", end / texts.length);
    yield part.map((text, index) => [text, results[index]]);
  }
}

// A part that is past the service's limits is halved, so that a text which is too long fails alone.
async function resultsOf(path, texts, settings, activity) {
  try {
    return (await call(path, { texts, ...settings }, activity)).results;
  } catch (error) {
    if (!TOO_LARGE.includes(error.code)) throw error;
    if (texts.length === 1) return [{ text: texts[0].text ?? texts[0], error: error.message }];
    const half = texts.length >> 1, some = (...bounds) => resultsOf(path, texts.slice(...bounds), settings, activity);
    return [...(await some(0, half)), ...(await some(half))];
  }
}
