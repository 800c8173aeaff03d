import { Button } from "@mantine/core";
import { CloudOff } from "lucide-react";
import { useRouteError } from "react-router";
import { EmptyState, ErrorState } from "../components/states";
import { isUnfetched, useReloadWhenReachable } from "./staleScripts";

export function Crashed() {
  const error = useRouteError() as Error;
  return isUnfetched(error) ? <Unfetched /> : <ErrorState error={error} retry={() => location.reload()} />;
}

export function Unfetched() {
  useReloadWhenReachable();
  const action = (
    <Button variant="default" onClick={() => location.reload()}>
      Reload now
    </Button>
  );
  return (
    <div role="alert">
      <EmptyState title="This could not be fetched" icon={CloudOff} action={action}>
        The server was out of reach, or has been upgraded. The page reloads as soon as it answers, unless you
        have unsaved changes.
      </EmptyState>
    </div>
  );
}
