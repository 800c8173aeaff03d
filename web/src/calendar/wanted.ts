import { dateOf, type Status } from "./day";

export const FILTERABLE: Status[] = [
  "scheduled",
  "queued",
  "running",
  "completed",
  "failed",
  "cancelled",
  "skipped",
  "missed",
];

/** The API's query for the day that an address asks for. Without a date, that is today. */
export function wantedDay(params: URLSearchParams, preferredZone: string) {
  const status = FILTERABLE.find((each) => each === params.get("run_status"));
  const date = params.get("date") ?? "";
  return {
    date: dateOf(date) ?? (date || undefined),
    tz: params.get("tz") || preferredZone,
    search: params.get("q") || undefined,
    tag: params.get("calendar_tag") || undefined,
    status: status && [status],
  };
}
