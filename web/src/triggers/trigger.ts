import type { Schemas } from "../api/client";
import { sentenceCase } from "../lib/words";

export type Trigger = Schemas["TriggerWithLevel"];

const TYPE_NAMES: Record<string, string> = { api: "API", event: "Event (legacy)" };

export function typeName(type: string | null): string {
  return type ? (TYPE_NAMES[type] ?? sentenceCase(type)) : "–";
}

export const FLAG_MEANINGS: Record<Schemas["Flag"], string> = {
  "not in file": "Its entry is gone from its file. Put it back there, or delete it.",
  "pipeline missing": "Its pipeline is no longer in the project.",
  "other environment": "Its envs do not include this server's environment.",
};

export function matchersOf({ definition }: Trigger): Schemas["EventMatcher"][] {
  return (definition?.event_matchers ?? []) as Schemas["EventMatcher"][];
}
