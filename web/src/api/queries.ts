import {
  keepPreviousData,
  MutationCache,
  QueryCache,
  QueryClient,
  type QueryKey,
  useMutation,
  useQuery,
} from "@tanstack/react-query";
import { notifyRefusal } from "../components/OfferedYaml";
import { useRemembered } from "../lib/remembered";
import { hasCode, PAGE_SIZE } from "./client";

declare module "@tanstack/react-query" {
  interface Register {
    queryMeta: {
      /** False keeps a query from being refetched when the server reports a change. */
      live?: boolean;
      /** For a costly query: the least time between such refetches. */
      minIntervalMs?: number;
    };
  }
}

export const VIEWER_KEY = ["viewer"];

function noticeEndedLogin(error: Error) {
  if (hasCode(error, 401) && queryClient.getQueryData(VIEWER_KEY)) {
    void queryClient.invalidateQueries({ queryKey: VIEWER_KEY });
  }
}

export const queryClient = new QueryClient({
  queryCache: new QueryCache({ onError: noticeEndedLogin }),
  mutationCache: new MutationCache({ onError: noticeEndedLogin }),
  // The server is often on this machine, so being offline says nothing about reaching it.
  defaultOptions: {
    queries: { retry: false, networkMode: "always", refetchOnWindowFocus: false },
    mutations: { networkMode: "always" },
  },
});

export function refetchShown(): Promise<void> {
  return queryClient.invalidateQueries({ predicate: (query) => query.meta?.live !== false });
}

/** While the login hides a page. Without its data it would start afresh, and lose its draft. */
export function keepWhatIsShown() {
  for (const query of queryClient.getQueryCache().findAll({ type: "active" })) {
    query.setOptions({ ...query.options, gcTime: Number.POSITIVE_INFINITY });
  }
}

/** A change on the server: a refusal is shown as a notice, and what is on screen is refetched. */
export function useAction<Result, Input = void>(
  failureTitle: string,
  act: (input: Input) => Promise<Result>,
  onDone?: (result: Result, input: Input) => void,
) {
  return useMutation({
    mutationFn: act,
    onSuccess: onDone,
    onError: (error) => notifyRefusal(failureTitle, error),
    onSettled: refetchShown,
  });
}

export interface Page<Item> {
  items: Item[];
  next_cursor?: string | null;
}

/** One page at a time of a list with cursors. A new `key` goes back to the first page, and Back does not. */
export function usePaged<Answer extends Page<unknown>>(
  key: QueryKey,
  fetchPage: (paging: { cursor?: string; limit: number }, signal: AbortSignal) => Promise<Answer>,
  { limit = PAGE_SIZE, refetchInterval }: { limit?: number; refetchInterval?: number } = {},
) {
  const [cursors, setCursors] = useRemembered<string[]>(JSON.stringify(key), []);
  const cursor = cursors.at(-1);
  const query = useQuery({
    queryKey: [...key, { cursor, limit }],
    queryFn: ({ signal }) => fetchPage({ cursor, limit }, signal),
    placeholderData: keepPreviousData,
    refetchInterval,
  });
  const nextCursor = query.isPlaceholderData ? null : query.data?.next_cursor;
  return {
    query,
    pageNumber: cursors.length + 1,
    next: nextCursor ? () => setCursors([...cursors, nextCursor]) : undefined,
    previous: cursor ? () => setCursors(cursors.slice(0, -1)) : undefined,
  };
}

export type Paged<Item> = ReturnType<typeof usePaged<Page<Item>>>;
