import { useQuery } from "@tanstack/react-query";
import { projectQuery, viewerQuery } from "../api/viewer";
import { ErrorState, LoadingState } from "../components/states";
import { LoginPage } from "../login/LoginPage";
import { Shell } from "./Shell";

/** The login takes the place of any page, so the address survives it. */
export function Gate() {
  const viewer = useQuery(viewerQuery);
  const project = useQuery({ ...projectQuery, enabled: viewer.data !== null });
  if (viewer.data === null) return <LoginPage />;
  if (viewer.data && project.data) return <Shell />;
  const error = viewer.error ?? (viewer.data && project.error);
  return (
    <main>{error ? <ErrorState error={error} retry={() => location.reload()} /> : <LoadingState />}</main>
  );
}
