import { queryOptions, useQuery } from "@tanstack/react-query";
import { answer, api, type Schemas, setCsrfToken } from "./client";
import { keepWhatIsShown, VIEWER_KEY } from "./queries";

export type Viewer = Schemas["MeView"];
export type Level = Schemas["Level"];

const LEVELS: Level[] = ["CAN_VIEW", "CAN_MANAGE_RUN", "CAN_MANAGE"];

/** Null when nobody is logged in. */
export const viewerQuery = queryOptions({
  queryKey: VIEWER_KEY,
  queryFn: async (): Promise<Viewer | null> => {
    const call = api.GET("/api/v1/me");
    if ((await call).response.status === 401) {
      keepWhatIsShown();
      return null;
    }
    const viewer = await answer(call);
    setCsrfToken(viewer.csrf_token);
    return viewer;
  },
  staleTime: Number.POSITIVE_INFINITY,
});

export const projectQuery = queryOptions({
  queryKey: ["project"],
  queryFn: () => answer(api.GET("/api/v1/project")),
  staleTime: Number.POSITIVE_INFINITY,
});

const NOBODY: Viewer = { name: "", kind: "user", admin: false, groups: [], pipelines: {}, csrf_token: null };

export function useViewer(): Viewer {
  return useQuery(viewerQuery).data ?? NOBODY;
}

/** Pages are shown only once it has loaded. */
export function useProject(): Schemas["ProjectView"] {
  return useQuery(projectQuery).data as Schemas["ProjectView"];
}

/** Why the viewer may not do something, or undefined if they may. With no pipeline, any one will do. */
export function useDenial(): (needed: Level | "admin", pipeline?: string) => string | undefined {
  const viewer = useViewer();
  return (needed, pipeline) => {
    if (viewer.admin) return undefined;
    if (needed === "admin") return "This takes an admin";
    const allowed = Object.entries(viewer.pipelines).some(
      ([name, level]) => (pipeline ?? name) === name && LEVELS.indexOf(level) >= LEVELS.indexOf(needed),
    );
    return allowed ? undefined : `This takes ${needed} on ${pipeline ?? "a pipeline"}`;
  };
}
