import type { Schemas } from "../api/client";
import { counted, sentenceCase } from "../lib/words";

export type Trigger = Schemas["TriggerWithLevel"];

const TYPE_NAMES: Record<string, string> = { api: "API", event: "Event (legacy)" };

export function typeName(type: string | null): string {
  return type ? (TYPE_NAMES[type] ?? sentenceCase(type)) : "–";
}

export const FLAG_MEANINGS: Record<Schemas["Flag"], string> = {
  "not in file": "Its entry is gone from its file. Put it back there, or delete it.",
  pruned: "Its entry is gone from a file that says prune: true.",
  "pipeline missing": "Its pipeline is no longer in the project.",
  "other environment": "Its envs do not include this server's environment.",
};

export function matchersOf({ definition }: Trigger): Schemas["EventMatcher"][] {
  return (definition?.event_matchers ?? []) as Schemas["EventMatcher"][];
}

export const SIGNERS: Record<string, string> = { github: "GitHub", stripe: "Stripe", slack: "Slack" };

/** An API trigger's rules for its requests, in words. */
export function requestFacts({ definition }: Trigger) {
  const { signature, concurrency } = (definition ?? {}) as Partial<Schemas["TriggerDefinition"]>;
  const others = concurrency?.on_limit === "skip" ? "are skipped" : "wait";
  return {
    "Signed by":
      signature && `${SIGNERS[signature.scheme]}, with the secret in ${signature.secret_env.join(" or ")}`,
    "At once":
      concurrency &&
      `${counted(concurrency.limit ?? 1, "run")} for each ${concurrency.key}; others ${others}`,
  };
}
