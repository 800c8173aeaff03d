import type { Schemas } from "../api/client";

export type Day = Schemas["CalendarDay"];
export type Start = Schemas["CalendarStart"];
export type Trigger = Schemas["CalendarTrigger"];
export type Status = Schemas["StartStatus"];
export type Triggers = Map<number, Trigger>;

/** The starts of one hour between two seconds of it, inclusive. */
export interface Stretch {
  hour: string;
  from: number;
  to: number;
}

export interface Entry extends Stretch {
  starts: [Start, ...Start[]];
}

// The server writes times on the displayed clock, such as 2027-11-07T01:30:00-05:00, so they are read as text.
export const offsetOf = (time: string) => time.slice(19).replace(/^\.\d+/, "");
export const hourOf = (time: string) => time.slice(0, 13) + offsetOf(time);
export const secondOf = (time: string) => Number(time.slice(14, 16)) * 60 + Number(time.slice(17, 19));
export const clockOf = (time: string) => time.slice(11, time.slice(17, 19) === "00" ? 16 : 19);
export const keyOf = (start: Start) => `${start.trigger_id} ${start.scheduled_at}`;

export function byHour(day: Day): Map<string, Start[]> {
  const hours = new Map<string, Start[]>(day.hours.map((hour) => [hourOf(hour), []]));
  let time = "";
  let hour: Start[] | undefined;
  for (const start of day.items) {
    if (start.scheduled_at !== time) {
      time = start.scheduled_at;
      hour = hours.get(hourOf(time));
    }
    hour?.push(start);
  }
  return hours;
}

/** An entry is `seconds` wide, and takes in the starts that it would otherwise cover. */
export function entriesOf(hour: string, starts: Start[], seconds: number): Entry[] {
  const entries: Entry[] = [];
  let [time, second] = ["", 0];
  let last: Entry | undefined;
  for (const start of starts) {
    if (start.scheduled_at !== time) {
      time = start.scheduled_at;
      second = secondOf(time);
    }
    if (last && second < last.from + seconds) {
      last.starts.push(start);
      last.to = second;
    } else {
      last = { hour, from: second, to: second, starts: [start] };
      entries.push(last);
    }
  }
  return entries;
}

/** The date that was meant by `2027-3-4` or `2027/03/04`. */
export function dateOf(text: string): string | undefined {
  const parts = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$/.exec(text.trim())?.slice(1);
  const date = parts?.map((part) => part.padStart(2, "0")).join("-");
  return date && !Number.isNaN(Date.parse(date)) && dayAfter(date, 0) === date ? date : undefined;
}

export function dayAfter(date: string, days: number): string {
  return new Date(Date.parse(date) + days * 86_400_000).toISOString().slice(0, 10);
}

const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");
const MONTHS = "January February March April May June July August September October November December".split(
  " ",
);

/** `Tuesday 4 June 2024`, or `Tue 4 Jun`. */
export function dateInWords(date: string, length: "long" | "short"): string {
  const day = new Date(date);
  const words = [WEEKDAYS[day.getUTCDay()], day.getUTCDate(), MONTHS[day.getUTCMonth()]].map(String);
  return (length === "long" ? [...words, day.getUTCFullYear()] : words.map((word) => word.slice(0, 3))).join(
    " ",
  );
}
