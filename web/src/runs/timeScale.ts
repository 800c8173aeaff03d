/** A timeline's scale. Long stretches in which nothing ran, as before a retry, shrink to a break. */

type Span = { from: number; to: number };

const LEAST_IDLE_MS = 1000;
const BREAK_SHARE = 0.04;
const ALL_BREAKS_SHARE = 0.2;

/** `spans` are in the order of their starts. Places are fractions of the track's width. */
export function timeScale(spans: Span[]) {
  const gaps: Span[] = [];
  const start = spans[0]?.from ?? 0;
  let end = start;
  for (const { from, to } of spans) {
    if (from > end) gaps.push({ from: end, to: from });
    end = Math.max(end, to);
  }
  const lengthOf = (some: Span[]) => some.reduce((sum, { from, to }) => sum + to - from, 0);
  const busy = end - start - lengthOf(gaps);
  const idle = gaps.filter(({ from, to }) => to - from > Math.max(LEAST_IDLE_MS, busy / 4));
  const shown = Math.max(1, end - start - lengthOf(idle));
  const breakWidth = Math.min(BREAK_SHARE, ALL_BREAKS_SHARE / idle.length);

  function place(time: number): number {
    const before = idle.filter(({ to }) => to <= time);
    const fraction = (time - start - lengthOf(before)) / shown;
    return fraction * (1 - breakWidth * idle.length) + breakWidth * before.length;
  }

  return { place, shown, leftOut: lengthOf(idle), breaks: idle.map(({ from }) => place(from)), breakWidth };
}
