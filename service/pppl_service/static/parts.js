// Many texts go to the service in parts, about a second's work at a time, with an estimate of the time that is left.

import { call } from "./api.js";
import { CONSTANTS } from "./dom.js";
import { Estimate } from "./estimate.js";

const TOO_LARGE = ["too_much_work", "too_many_texts", "body_too_large"];
const PART_MILLISECONDS = 1500;

// Yields [text, result] pairs. A text is a string, or { text, context }.
export async function* inParts(path, texts, settings, activity) {
  const strings = texts.map((text) => text.text ?? text), estimate = new Estimate(path, strings, settings);
  // The service applies its own default only to the models that have a fast mode.
  const options = { ...settings, fast: settings.fast === CONSTANTS.fast ? null : settings.fast };
  let budget = 100, began;
  // A wait for a key or for a turn says nothing of the speed.
  const resume = () => {
    began = performance.now();
    activity.resume();
  };
  for (let start = 0, end = 0; start < texts.length; start = end) {
    let sent = 0;
    while (end < texts.length && sent < budget) sent += strings[end++].length + 1;
    activity.report(estimate.progress());
    began = performance.now();
    const part = texts.slice(start, end), results = await resultsOf(path, part, options, { ...activity, resume });
    const milliseconds = performance.now() - began;
    budget = Math.max(1, sent * Math.min(4, PART_MILLISECONDS / milliseconds));
    estimate.finished(results, milliseconds / 1000);
    activity.signal.throwIfAborted();
    yield part.map((text, index) => [text, results[index]]);
  }
}

// A part that is past the service's limits is halved, so that a text or a context which is too long fails alone.
async function resultsOf(path, texts, options, activity) {
  try {
    return (await call(path, { texts, ...options }, activity)).results;
  } catch (error) {
    if (!TOO_LARGE.includes(error.code) && !error.parts?.some(({ option }) => option === "context")) throw error;
    if (texts.length === 1) return [{ text: texts[0].text ?? texts[0], error: error.message }];
    const half = texts.length >> 1, some = (...bounds) => resultsOf(path, texts.slice(...bounds), options, activity);
    return [...(await some(0, half)), ...(await some(half))];
  }
}
