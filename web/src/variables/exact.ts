/** Requests and answers whose numbers keep their digits: JSON.parse rounds whole numbers past 2^53. */
import { LosslessNumber, parse } from "lossless-json";
import { jsonOf } from "./draft";

export function parseExactly<T>(text: string): T {
  return parse(text, null, (digits) =>
    String(Number(digits)) === digits ? Number(digits) : new LosslessNumber(digits),
  ) as T;
}

/** Options for an `api` call. The server checks the body's keys, and names those that are wrong. */
export function exactBody(body: Record<string, unknown>) {
  return { body: body as never, bodySerializer: () => jsonOf(body) };
}
