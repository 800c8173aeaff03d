/** Putting one person's changes on another's, at any depth. */
import { jsonOf, kindOf } from "../variables/draft";
import type { Entry } from "./draft";

const isEntry = (value: unknown): value is Entry => kindOf(value) === "object";
const same = (a: unknown, b: unknown) => (a === undefined) === (b === undefined) && jsonOf(a) === jsonOf(b);

/** `theirs`, with what `mine` has changed of `base`. Where both changed one value, mine counts. */
export function merged(base: unknown, mine: unknown, theirs: unknown): unknown {
  if (same(base, mine)) return theirs;
  if (same(base, theirs)) return mine;
  if (Array.isArray(mine) && Array.isArray(theirs)) {
    return mergedLists(Array.isArray(base) ? base : [], mine, theirs);
  }
  if (!isEntry(mine) || !isEntry(theirs)) return mine;
  const own = (entry: unknown, key: string) =>
    isEntry(entry) && Object.hasOwn(entry, key) ? entry[key] : undefined;
  return Object.fromEntries(
    Object.keys({ ...theirs, ...mine })
      .map((key) => [key, merged(own(base, key), own(mine, key), own(theirs, key))])
      .filter(([, value]) => value !== undefined),
  );
}

function mergedLists(base: unknown[], mine: unknown[], theirs: unknown[]): unknown[] {
  const [myOrigins, theirOrigins] = [originsOf(mine, base), originsOf(theirs, base)];
  const kept = theirs.flatMap((item, index) => {
    const origin = theirOrigins[index] ?? -1;
    if (origin < 0) return [item];
    return myOrigins.includes(origin) ? [merged(base[origin], mine[myOrigins.indexOf(origin)], item)] : [];
  });
  const added = mine.filter((item, index) => {
    const origin = myOrigins[index] ?? -1;
    const isOnlyMine = origin < 0 || !(theirOrigins.includes(origin) || same(item, base[origin]));
    return isOnlyMine && !kept.some((each) => same(each, item));
  });
  return [...kept, ...added];
}

/** For each item its index in `base`, or -1. An object with the keys of one that is gone is that one, edited. */
function originsOf(items: unknown[], base: unknown[]): number[] {
  const origins = items.map(() => -1);
  const isEdit = (a: unknown, b: unknown) => isEntry(a) && isEntry(b) && same(Object.keys(a), Object.keys(b));
  for (const fits of [same, isEdit]) {
    items.forEach((item, index) => {
      if (origins[index] === -1) {
        origins[index] = base.findIndex((each, at) => !origins.includes(at) && fits(each, item));
      }
    });
  }
  return origins;
}
