// Calls to the service. They wait for a key, and for as long as Retry-After says.

import { state, update } from "./state.js";
import { explained } from "./wording.js";

const GATEWAY_FAILURES = [502, 503, 504];
const RETRY_MILLISECONDS = 3000;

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

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const isPage = (response) => response.headers.get("Content-Type")?.startsWith("text/html");
const failure = (problem) => Object.assign(new Error(explained(problem)), { code: problem.code, parts: problem.parts });

// The page goes on asking, so that it does not call the service unreachable for longer than it is.
async function awaitReturn() {
  update({ reachable: false });
  while (!state.reachable) {
    await pause(RETRY_MILLISECONDS);
    const response = await fetch("health").catch(() => null);
    if (response?.ok && !isPage(response)) update({ reachable: true });
  }
}

function unreachable(detail = "") {
  if (state.reachable) awaitReturn();
  return failure({ code: "unreachable", message: `The service cannot be reached.${detail}` });
}

const onNetworkError = (error) => Promise.reject(error instanceof TypeError ? unreachable() : error);

// For an answer that is not the service's own, such as a proxy's error or its page for signing in.
function foreignFailure({ ok, status }) {
  if (ok) return unreachable(" Something else answered in its place. If you have to sign in, do so in another tab.");
  if (GATEWAY_FAILURES.includes(status)) return unreachable(` A proxy answered ${status}.`);
  return failure({ code: status === 413 ? "body_too_large" : "", message: `The server answered ${status}.` });
}

const parsed = (content) => new Response(content).json().catch(() => null);

// `body` is a Blob, or JSON as a string. Returns the whole answer as a Blob.
export async function request(path, body, { signal, wait, resume } = {}) {
  for (;;) {
    const sentKey = key, headers = { "Content-Type": body instanceof Blob ? "application/octet-stream" : "application/json" };
    if (key) headers.Authorization = `Bearer ${key}`;
    const response = await fetch(`v1/${path}`, { method: body ? "POST" : "GET", body, headers, signal }).catch(onNetworkError);
    const content = await response.blob().catch(onNetworkError);
    if (response.ok && !isPage(response)) {
      update({ reachable: true });
      return content;
    }
    const error = (await parsed(content))?.error, seconds = Number(response.headers.get("Retry-After"));
    if (error?.code === "unauthorized") {
      if (key === sentKey) await unlessStopped(askForKey(), signal);
    } else if (seconds) {
      wait?.(error?.code === "loading" ? "The models are loading…" : "The service is busy. Waiting for a turn…");
      await unlessStopped(pause(1000 * Math.min(seconds, 10)), signal);
    } else {
      throw error?.message ? failure(error) : foreignFailure(response);
    }
    resume?.();
  }
}

export async function call(path, body, activity) {
  const content = await request(path, body instanceof Blob ? body : JSON.stringify(body), activity);
  const answer = await parsed(content);
  activity?.signal.throwIfAborted();
  if (!answer) throw foreignFailure({ ok: true });
  return answer;
}
