import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useSearchParams } from "react-router";
import { answer, api } from "../api/client";
import { useDisplayZone } from "../lib/time";
import { wantedDay } from "./wanted";

const REFRESH_TODAY_MS = 30_000;

type Choices = Partial<Record<"tab" | "date" | "tz" | "q" | "run_status" | "calendar_tag", string | null>>;

/** The address is read afresh: a delayed search must not undo what was chosen meanwhile. */
export function withChoices(choices: Choices): URLSearchParams {
  const next = new URLSearchParams(window.location.search);
  for (const [name, value] of Object.entries(choices)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  return next;
}

/** The day that the address asks for. */
export function useCalendar() {
  const [params, setParams] = useSearchParams();
  const preferredZone = useDisplayZone();
  const wanted = wantedDay(params, preferredZone);
  const query = useQuery({
    queryKey: ["calendar", wanted],
    queryFn: ({ signal }) => answer(api.GET("/api/v1/calendar", { params: { query: wanted }, signal })),
    placeholderData: keepPreviousData,
    refetchInterval: ({ state: { data } }) => (!data || data.date === data.today) && REFRESH_TODAY_MS,
    structuralSharing: false,
    gcTime: 60_000,
    meta: { minIntervalMs: 3000 },
  });

  const choose = (choices: Choices) => setParams(withChoices(choices), { replace: true });
  return { ...wanted, status: wanted.status?.[0], query, choose, preferredZone };
}

export type Calendar = ReturnType<typeof useCalendar>;
