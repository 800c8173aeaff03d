import { type ComponentType, lazy } from "react";
import { Unfetched } from "./Crashed";
import { isUnfetched } from "./staleScripts";

/** As React's `lazy`. But a part that cannot be fetched says so in its place, and the page around it stays. */
export function lazyPart<Props>(load: () => Promise<{ default: ComponentType<Props> }>) {
  return lazy<ComponentType<Props>>(() =>
    load().catch((error) => {
      if (!isUnfetched(error)) throw error;
      return { default: Unfetched };
    }),
  );
}
