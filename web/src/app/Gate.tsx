import { useQuery } from "@tanstack/react-query";
import { Activity, useState } from "react";
import { projectQuery, viewerQuery } from "../api/viewer";
import { ErrorState, LoadingState } from "../components/states";
import { LoginPage } from "../login/LoginPage";
import { Shell } from "./Shell";

/** Until the first page is shown, no stream says when the server is back. */
const untilAnswered = ({ state }: { state: { data: unknown } }) => state.data === undefined && 2000;

/** The login takes the place of any page, so the address survives it. So does a draft, for the same user. */
export function Gate() {
  const viewer = useQuery({ ...viewerQuery, refetchInterval: untilAnswered });
  const project = useQuery({
    ...projectQuery,
    enabled: viewer.data !== null,
    refetchInterval: untilAnswered,
  });
  const [user, setUser] = useState<string>();
  if (viewer.data && user === undefined) setUser(viewer.data.name);
  const isOut = viewer.data === null;
  if (isOut || (viewer.data && project.data)) {
    return (
      <>
        {user !== undefined && project.data && (
          <Activity mode={isOut ? "hidden" : "visible"}>
            <Shell />
          </Activity>
        )}
        {isOut && <LoginPage formerUser={user} />}
      </>
    );
  }
  const error = viewer.error ?? (viewer.data && project.error);
  return (
    <main>{error ? <ErrorState error={error} retry={() => location.reload()} /> : <LoadingState />}</main>
  );
}
