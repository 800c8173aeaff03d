import { useQuery } from "@tanstack/react-query";
import { answer, api, type Schemas } from "../api/client";
import { usePaged } from "../api/queries";
import { exactBody, parseExactly } from "../variables/exact";

export type State = Schemas["StateView"];
export type Change = Schemas["StateChangeView"];

export function usePipelineState(name: string) {
  const params = { path: { name } };
  return useQuery({
    queryKey: ["state", name],
    queryFn: async ({ signal }) =>
      parseExactly<State>(
        await answer(api.GET("/api/v1/pipelines/{name}/state", { params, parseAs: "text", signal })),
      ),
  });
}

export function useStateHistory(name: string, key: string | undefined) {
  return usePaged(["state history", name, key], async (paging, signal) => {
    const params = { path: { name }, query: { key, ...paging } };
    return parseExactly<{ items: Change[] }>(
      await answer(api.GET("/api/v1/pipelines/{name}/state/history", { params, parseAs: "text", signal })),
    );
  });
}

export function editState(name: string, edit: Partial<Schemas["StateEdit"]>) {
  return answer(
    api.PATCH("/api/v1/pipelines/{name}/state", { params: { path: { name } }, ...exactBody(edit) }),
  );
}
