import { formatTime, useDisplayZone } from "../lib/time";
import classes from "./components.module.css";

/** A moment, in the zone that the viewer prefers. */
export function Time({ value, seconds = true }: { value: string | null | undefined; seconds?: boolean }) {
  const zone = useDisplayZone();
  if (!value) return "–";
  return (
    <time className={classes.time} dateTime={value} title={value}>
      {formatTime(value, zone, seconds)}
    </time>
  );
}
