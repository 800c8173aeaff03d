import { counted } from "../lib/words";

/** For a list to choose from. The address may ask for any other number. */
export function dayChoices(chosen: number, lastDay?: string) {
  return [...new Set([1, 3, 7, 14, 30, 90, chosen])]
    .sort((one, other) => one - other)
    .map((days) => ({
      value: String(days),
      label: lastDay ? `${counted(days, "day")} up to` : days === 1 ? "Today" : `Last ${days} days`,
    }));
}
