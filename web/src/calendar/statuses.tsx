import { StatusBadge, statusLook } from "../components/StatusBadge";
import type { Status } from "./day";

interface Meaning {
  word: string;
  /** The status whose icon and tone it borrows. */
  look?: string;
  /** For a start without a run. */
  note?: string;
}

/** What most needs attention comes first. */
export const STATUSES: Record<Status, Meaning> = {
  failed: { word: "Failed" },
  missed: { word: "Missed", note: "No run was started for this slot." },
  skipped: { word: "Skipped", note: "The trigger passes over this slot." },
  unconfirmed: {
    word: "Unconfirmed",
    note: "It was due, but no run or decision matches it. That does not mean it failed.",
  },
  unknown: { word: "Unknown", note: "What became of it cannot be verified." },
  running: { word: "Running" },
  queued: { word: "Queued" },
  waiting: { word: "Waiting", note: "It is due, and the scheduler has yet to start it." },
  cancelled: { word: "Cancelled" },
  completed: { word: "Succeeded" },
  scheduled: { word: "Scheduled", look: "planned", note: "It is not due yet." },
  paused: {
    word: "Paused",
    look: "inactive",
    note: "The trigger was off then. Paused time is not replayed.",
  },
  not_enabled: { word: "Not yet enabled", look: "inactive", note: "The trigger was first enabled later." },
};

export const BY_URGENCY = Object.keys(STATUSES) as Status[];

export const lookOf = (status: Status) => statusLook(STATUSES[status].look ?? status);

export function StartBadge({ status }: { status: Status }) {
  return <StatusBadge status={STATUSES[status].look ?? status} label={STATUSES[status].word} />;
}
