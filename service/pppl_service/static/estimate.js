// How long a run will take. It starts from the speed of BERT on two cores, and then goes by what it measures.

import { state } from "./state.js";
import { duration } from "./wording.js";

const FIRST_SPEED = { rows: 1250, seconds: 0.5 };
const SPEED_MEMORY = 0.8;
const LONGEST_PASS = 512, FAST_PASSES = 14, PROOFREADING_PASSES = 18;
const SHORTEST_MENTIONED_SECONDS = 20, SHORTEST_WORTH_FAST_SECONDS = 60;

const speeds = new Map(); // By route and settings.
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

// About the work that the service counts: a row for each token in each pass through the model.
function rowsOf(text, path, { model, fast }) {
  const tokens = text.match(/[\p{Script=Latin}\d]{1,8}|\S/gu)?.length ?? 0;
  const { maskable = true } = state.models.find(({ id }) => id === model) ?? state.models[0] ?? {};
  if (path === "check") return PROOFREADING_PASSES * tokens;
  return maskable ? (tokens + 2) * Math.min(tokens, fast ? FAST_PASSES : LONGEST_PASS) : tokens + 1;
}

export class Estimate {
  constructor(path, texts, settings) {
    this.kind = JSON.stringify([path, settings.model, settings.fast]);
    this.rows = texts.map((text) => rowsOf(text, path, settings));
    this.allRows = this.rowsLeft = sum(this.rows);
    this.rowsIfFast = sum(texts.map((text) => rowsOf(text, path, { ...settings, fast: true })));
  }

  get speed() {
    return speeds.get(this.kind) ?? FIRST_SPEED;
  }

  // Notes the results of the next few texts. One that failed took no time, so it does not count towards the speed.
  finished(results, seconds) {
    const rows = this.rows.splice(0, results.length), scored = sum(rows.filter((_, index) => !results[index].error));
    this.rowsLeft -= sum(rows);
    if (scored) speeds.set(this.kind, { rows: SPEED_MEMORY * this.speed.rows + scored, seconds: SPEED_MEMORY * this.speed.seconds + seconds });
  }

  // As an activity reports it. Fast would start from the first text again, so it is offered only if it still gains.
  progress() {
    const secondsFor = (rows) => (rows * this.speed.seconds) / this.speed.rows;
    const left = secondsFor(this.rowsLeft), ifFast = secondsFor(this.rowsIfFast);
    return {
      share: 1 - this.rowsLeft / this.allRows,
      message: left < SHORTEST_MENTIONED_SECONDS ? "Working…" : `Working… About ${duration(left)} left.`,
      offer: left > SHORTEST_WORTH_FAST_SECONDS && ifFast < left / 2 ? `Use Fast: about ${duration(ifFast)}` : null,
    };
  }
}
