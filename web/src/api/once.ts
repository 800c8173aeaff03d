/** One press, one effect: each POST has an idempotency key, and a repeat of it has the same one. */
const DOUBLE_PRESS_MS = 500;
const LOST_KEPT_MS = 10 * 60_000;

interface Sent {
  key: string;
  at: number;
  signal: AbortSignal;
  response: Promise<Response>;
  outcome: "pending" | "done" | "refused" | "unknown";
}

const sent = new Map<string, Sent>();
let doubleClickAt = Number.NEGATIVE_INFINITY;

// The system says how slow a double click may be, and a busy page may hear its second half late.
addEventListener(
  "click",
  (event) => {
    doubleClickAt = event.detail > 1 ? performance.now() : Number.NEGATIVE_INFINITY;
  },
  { capture: true },
);

export async function postOnce(request: Request): Promise<Response> {
  const what = `${request.url}\n${await request.clone().text()}`;
  const now = performance.now();
  for (const [each, { at }] of sent) if (now - at > LOST_KEPT_MS) sent.delete(each);
  const last = sent.get(what);
  if (last && !last.signal.aborted) {
    const isDoublePress = now - Math.max(last.at, doubleClickAt) < DOUBLE_PRESS_MS;
    if (last.outcome === "pending" || (last.outcome === "done" && isDoublePress)) {
      return (await last.response).clone();
    }
  }
  const key = last?.outcome === "unknown" ? last.key : newKey();
  request.headers.set("Idempotency-Key", key);
  const entry: Sent = { key, at: now, signal: request.signal, response: fetch(request), outcome: "pending" };
  sent.set(what, entry);
  try {
    const response = await entry.response;
    await response.clone().arrayBuffer(); // An answer can also be lost halfway.
    // A proxy's error does not say whether the server acted. Nor does a refusal of the repeat.
    const isUnknown = response.status >= 500 || response.status === 408 || key === last?.key;
    entry.outcome = response.ok ? "done" : isUnknown ? "unknown" : "refused";
    return response.clone();
  } catch (error) {
    entry.outcome = "unknown";
    throw error;
  }
}

/** Not `randomUUID`, which a page served without TLS lacks. */
function newKey(): string {
  return crypto.getRandomValues(new BigUint64Array(2)).join("-");
}
