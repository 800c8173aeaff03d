import { Button } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { answer, api } from "../api/client";
import { useLiveUpdates } from "../api/live";
import { useAction } from "../api/queries";
import { useDenial, useProject } from "../api/viewer";
import { ConfirmDialog } from "../components/ConfirmDialog";
import { Guarded } from "../components/Guarded";
import { Notice } from "../components/Notice";
import classes from "./shell.module.css";

export function Banners() {
  const project = useProject();
  const isLost = useLiveUpdates();
  return (
    <div className={classes.banners}>
      {isLost && (
        <Notice tone="warn" title="The connection to the server is lost.">
          What you see may be out of date. Reconnecting…
        </Notice>
      )}
      {project.held && (
        <Notice tone="warn" title="Held." action={<Release />}>
          No trigger fires by itself: {project.hold_reason}. Manual and API runs still work.
        </Notice>
      )}
      {project.notices.map((notice) => (
        <Notice key={notice} tone="warn">
          {notice}
        </Notice>
      ))}
      {project.error && (
        <Notice
          tone="bad"
          title={`The settings${project.bundle ? " or the bundle" : ""} cannot be read, so the last good state is in use.`}
        >
          {project.error}
        </Notice>
      )}
    </div>
  );
}

function Release() {
  const denial = useDenial();
  const [asking, { open, close }] = useDisclosure();
  const release = useAction(
    "The hold was not released",
    () => answer(api.POST("/api/v1/project/release")),
    close,
  );
  return (
    <>
      <Guarded denial={denial("admin")}>
        <Button variant="default" onClick={open}>
          Release
        </Button>
      </Guarded>
      <ConfirmDialog
        opened={asking}
        title="Release the hold?"
        confirmLabel="Release"
        busy={release.isPending}
        onConfirm={() => release.mutate()}
        onClose={close}
      >
        Every active trigger will fire by itself from now on. Make sure that nothing else runs the same
        pipelines.
      </ConfirmDialog>
    </>
  );
}
