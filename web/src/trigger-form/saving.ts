import { answer, api, hasCode, type Schemas } from "../api/client";
import { exactBody, parseExactly } from "../variables/exact";
import type { Entry } from "./draft";

export type Trigger = Schemas["TriggerWithLevel"];

/** Someone saved another version after the form read its own. */
export class Overtaken extends Error {
  constructor(readonly theirs: Trigger) {
    super("The trigger was changed while you were editing it.");
  }
}

export async function readTrigger(id: number): Promise<Trigger> {
  const params = { path: { trigger_id: id } };
  return parseExactly(await answer(api.GET("/api/v1/triggers/{trigger_id}", { params, parseAs: "text" })));
}

export function createTrigger(entry: Entry) {
  return answer(api.POST("/api/v1/triggers", exactBody(entry)));
}

export async function editTrigger(stored: Trigger, changes: Entry) {
  const params = { path: { trigger_id: stored.id }, header: { "if-match": stored.revision } };
  try {
    return await answer(api.PATCH("/api/v1/triggers/{trigger_id}", { params, ...exactBody(changes) }));
  } catch (error) {
    const theirs = hasCode(error, 409) && (await readTrigger(stored.id));
    throw theirs && theirs.revision !== stored.revision ? new Overtaken(theirs) : error;
  }
}
