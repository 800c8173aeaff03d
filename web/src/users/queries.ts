import { useQuery } from "@tanstack/react-query";
import { answer, api, type Schemas } from "../api/client";

export type User = Schemas["UserView"];

export function userPath(name: string): string {
  return `/users/${encodeURIComponent(name)}`;
}

export function useUser(name: string) {
  return useQuery({
    queryKey: ["user", name],
    queryFn: ({ signal }) => answer(api.GET("/api/v1/users/{name}", { params: { path: { name } }, signal })),
  });
}
