// Calls to the service. A full queue or a loading model is waited for, as Retry-After says.

export const session = { key: "", onWait: () => {} };

export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export async function request(path, body, signal) {
  const isFile = body instanceof Blob;
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  if (session.key) headers.Authorization = `Bearer ${session.key}`;
  const options = { method: body ? "POST" : "GET", body: isFile ? body : JSON.stringify(body), headers, signal };
  for (;;) {
    const response = await fetch(`v1/${path}`, options);
    if (response.ok) return response;
    const { error } = await response.json().catch(() => ({ error: { message: `The server answered ${response.status}.` } }));
    const seconds = Number(response.headers.get("Retry-After"));
    if (!seconds) throw new Refusal(error);
    session.onWait(error.message);
    await new Promise((resolve) => setTimeout(resolve, 1000 * Math.min(seconds, 10)));
  }
}

export const call = async (...what) => (await request(...what)).json();

// Sends rows a few seconds' work at a time, so that results and progress keep coming.
export async function* inParts(path, rows, settings, signal) {
  const work = (row) => row.text.length * Math.min(row.text.length, 512) * (/\p{Script=Han}/u.test(row.text) ? 1 : 0.06) + 60;
  const total = rows.reduce((sum, row) => sum + work(row), 0);
  let part = [], done = 0, sent = 0;
  for (const [index, row] of rows.entries()) {
    part.push(row);
    done += work(row);
    if (done - sent < 4000 && index < rows.length - 1) continue;
    const texts = part.map(({ text, error }) => (error ? "" : text));
    const results = await call(path, { texts, ...settings }, signal).then(
      (answer) => answer.results,
      (refusal) => oneByOne(refusal, path, texts, settings, signal),
    );
    yield { share: done / total, results: results.map((result, at) => [part[at], result]) };
    part = [];
    sent = done;
  }
}

// A text that is too long for the service fails alone.
async function oneByOne(refusal, path, texts, settings, signal) {
  const tooLong = (error) => ["too_much_work", "body_too_large"].includes(error.code);
  if (!tooLong(refusal)) throw refusal;
  const results = [];
  for (const text of texts) {
    try {
      results.push((await call(path, { text, ...settings }, signal)).results[0]);
    } catch (error) {
      if (!tooLong(error)) throw error;
      const [empty] = (await call(path, { text: "", ...settings }, signal)).results;
      results.push({ ...empty, text, error: error.message });
    }
  }
  return results;
}
