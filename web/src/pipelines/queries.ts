import { useQuery } from "@tanstack/react-query";
import { answer, api, type Schemas } from "../api/client";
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
