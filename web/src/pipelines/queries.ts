import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { answer, api, type Schemas } from "../api/client";
import { useSettled } from "../forms/useSettled";
import { parseExactly } from "../variables/exact";

export type Pipeline = Schemas["PipelineWithLevel"];

export function usePipeline(name: string) {
  return useQuery({
    queryKey: ["pipeline", name, "exact"],
    enabled: name !== "",
    queryFn: async ({ signal }) =>
      parseExactly<Pipeline>(
        await answer(
          api.GET("/api/v1/pipelines/{name}", { params: { path: { name } }, parseAs: "text", signal }),
        ),
      ),
  });
}

/** The first names that hold what is being typed. */
export function usePipelineNames(typed: string) {
  const [search] = useSettled(typed);
  return useQuery({
    queryKey: ["pipelines", "names", search],
    queryFn: ({ signal }) =>
      answer(api.GET("/api/v1/pipelines", { params: { query: { search, limit: 50 } }, signal })),
    select: ({ items }) => items.map(({ name }) => name),
    placeholderData: keepPreviousData,
    meta: { live: false },
  });
}

export function usePipelinesWithRuns() {
  return useQuery({
    queryKey: ["pipelines", "with runs"],
    queryFn: async ({ signal }) => (await answer(api.GET("/api/v1/runs/pipelines", { signal }))).items,
    meta: { live: false },
  });
}
