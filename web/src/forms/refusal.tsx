import { ApiError } from "../api/client";
import { Notice } from "../components/Notice";

/** The server's objections by key. Conflicts and denials name theirs at the start of the message. */
export function refusedFields(error: Error | null): Record<string, string> {
  if (!(error instanceof ApiError)) return {};
  if (Object.keys(error.fields).length) return error.fields;
  const [, key, message] = /^([a-z_.]+): (.+)$/s.exec(error.message) ?? [];
  return key && message ? { [key]: message } : {};
}

/** Whether a key of a refusal is this field, or a part of it. */
export function isWithin(key: string, field: string): boolean {
  return key === field || key.startsWith(`${field}.`) || key.startsWith(`${field}[`);
}

/** A refusal, unless the fields in `shownAt` already say all of it. */
export function Refusal({ error, shownAt = [] }: { error: Error | null; shownAt?: string[] }) {
  const keys = Object.keys(refusedFields(error));
  const isShown = (key: string) => shownAt.some((field) => isWithin(key, field));
  if (!error || (keys.length > 0 && keys.every(isShown))) return null;
  return <Notice tone="bad">{error.message}</Notice>;
}
