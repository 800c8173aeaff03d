import createClient from "openapi-fetch";
import { pathPrefix } from "../lib/served";
import { send } from "./ahead";
import { postOnce } from "./once";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

/** A refusal. `code` is the HTTP status, or 0 if the server did not answer. */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly fields: Record<string, string> = {},
    /** A trigger's entry that the server did not write to its file. */
    readonly yaml?: string | null,
  ) {
    super(message);
  }
}

let csrfToken = "";

export function setCsrfToken(token: string | null) {
  csrfToken = token ?? "";
}

export const PAGE_SIZE = 50;

export const api = createClient<paths>({
  baseUrl: pathPrefix,
  fetch: (request) => (request.method === "POST" ? postOnce(request) : send(request)),
});

api.use({
  onRequest({ request }) {
    if (request.method !== "GET") request.headers.set("X-CSRF-Token", csrfToken);
  },
  onError({ error, request }) {
    return request.signal.aborted ? (error as Error) : new ApiError(0, "The server cannot be reached.");
  },
});

/** The body of an `api` call, or an ApiError. */
export async function answer<T>(
  call: Promise<{ data?: T; error?: unknown; response: Response }>,
): Promise<T> {
  const { data, error, response } = await call;
  if (response.ok) return data as T;
  // A proxy's error page is not in the API's shape.
  const detail = (error as Partial<Schemas["ErrorAnswer"]> | undefined)?.error;
  throw new ApiError(
    response.status,
    detail?.message ?? `The server answered ${response.status}.`,
    detail?.fields,
    detail?.yaml,
  );
}

export function hasCode(error: unknown, code: number): boolean {
  return error instanceof ApiError && error.code === code;
}
