import { useEffect, useState } from "react";
import { formatDuration } from "../lib/time";

/** The present, each second for as long as `isTicking`. */
export function useNow(isTicking: boolean): number {
  const [, tick] = useState(0);
  useEffect(() => {
    if (!isTicking) return;
    const timer = setInterval(() => tick((count) => count + 1), 1000);
    return () => clearInterval(timer);
  }, [isTicking]);
  return Date.now();
}

/** How long something took, or has taken so far. */
export function Elapsed({ from, to }: { from: string | null; to: string | null }) {
  const now = useNow(Boolean(from) && !to);
  if (!from) return "–";
  return formatDuration(Math.max(0, (to ? Date.parse(to) : now) - Date.parse(from)) / 1000);
}
