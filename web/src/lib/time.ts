import { createContext, useContext } from "react";
import { offsetMinutes } from "./zones";

export const DisplayZone = createContext("UTC");

/** "UTC" or the browser's zone, by the viewer's preference. */
export function useDisplayZone(): string {
  return useContext(DisplayZone);
}

const formats = new Map<string, Intl.DateTimeFormat | undefined>();

/** Undefined for a zone that this browser does not know, though the server may. */
function formatFor(timeZone: string): Intl.DateTimeFormat | undefined {
  try {
    return new Intl.DateTimeFormat("en-US", {
      timeZone,
      hourCycle: "h23",
      year: "numeric",
      month: "2-digit",
      day: "2-digit",
      hour: "2-digit",
      minute: "2-digit",
      second: "2-digit",
      timeZoneName: "short",
    });
  } catch {
    return undefined;
  }
}

/** The wall clock in a zone: `2027-01-31`, `14:05:09` and the zone's short name. An unknown zone gives UTC. */
export function clockIn(zone: string, moment: string | number | Date) {
  const offset = zone === "UTC" ? 0 : offsetMinutes(zone);
  if (offset === undefined && !formats.has(zone)) formats.set(zone, formatFor(zone.trim()));
  const format = formats.get(zone);
  if (!format) {
    const text = new Date(new Date(moment).getTime() + (offset ?? 0) * 60_000).toISOString();
    return { date: text.slice(0, 10), time: text.slice(11, 19), zone: offset ? zone : "UTC" };
  }
  const part = Object.fromEntries(
    format.formatToParts(new Date(moment)).map((each) => [each.type, each.value]),
  );
  return {
    date: `${part.year}-${part.month}-${part.day}`,
    time: `${part.hour}:${part.minute}:${part.second}`,
    zone: part.timeZoneName ?? zone,
  };
}

export function formatTime(moment: string | number | Date, zone: string, seconds = true): string {
  const clock = clockIn(zone, moment);
  return `${clock.date} ${seconds ? clock.time : clock.time.slice(0, 5)} ${clock.zone}`;
}

const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
] as const;

/** Its two largest units: `340 ms`, `4.2s`, `3m 20s`, `1d 2h`. */
export function formatDuration(seconds: number): string {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${Number(seconds.toFixed(1))}s`;
  let rest = Math.round(seconds);
  return UNITS.filter(([, size]) => size <= rest)
    .slice(0, 2)
    .flatMap(([unit, size]) => {
      const count = Math.floor(rest / size);
      rest -= count * size;
      return count ? [`${count}${unit}`] : [];
    })
    .join(" ");
}

/** `in 3m 20s` or `2h ago`. */
export function formatRelative(moment: string, now: number): string {
  const seconds = Math.round((Date.parse(moment) - now) / 1000);
  if (seconds === 0) return "now";
  return seconds > 0 ? `in ${formatDuration(seconds)}` : `${formatDuration(-seconds)} ago`;
}
