import { useCallback } from "react";
import { useBeforeUnload, useBlocker } from "react-router";
import { ConfirmDialog } from "../components/ConfirmDialog";

/** Asks before a link, Back, a reload or closing the tab loses a draft. */
export function LeaveGuard({ thing, wouldLoseWork }: { thing: string; wouldLoseWork: () => boolean }) {
  const blocker = useBlocker(
    ({ currentLocation, nextLocation }) =>
      currentLocation.pathname !== nextLocation.pathname && wouldLoseWork(),
  );
  useBeforeUnload(useCallback((event) => wouldLoseWork() && event.preventDefault(), [wouldLoseWork]));
  return (
    <ConfirmDialog
      opened={blocker.state === "blocked"}
      title="Leave without saving?"
      confirmLabel="Discard changes"
      cancelLabel="Keep editing"
      danger
      onConfirm={() => blocker.proceed?.()}
      onClose={() => blocker.reset?.()}
    >
      Your changes to this {thing} will be lost.
    </ConfirmDialog>
  );
}
