/** A condition as it is stored: one key, which says what it is. Keys that the form does not show are kept. */
import type { Entry } from "./draft";

export const SOURCES = ["file_arrival", "table_update", "run_after"] as const;
export type Source = (typeof SOURCES)[number];
export type Clause = { all?: Clause[]; any?: Clause[] } & Partial<Record<Source, Entry>>;

export const NO_CONDITIONS: Clause = { all: [] };

export function sourceOf(clause: Clause): Source | undefined {
  return SOURCES.find((each) => clause[each]);
}

/** The outermost condition less its timers, and always as a group, so that more can be added to it. */
export function groupOf(when: Clause): Clause {
  const source = sourceOf(when);
  if (source) return { all: [{ [source]: when[source] }] };
  return when.any ? { any: when.any } : { all: when.all ?? [] };
}

/** A group of one source as that source alone, which is how it may be stored. */
export function ungrouped({ all, ...timers }: Clause): Clause {
  const [only, ...others] = all ?? [];
  if (only && !others.length && sourceOf(only)) return { ...only, ...timers };
  return all ? { all, ...timers } : timers;
}
