import { EmptyState } from "../components/states";

export function LoadTab() {
  return <EmptyState title="Load" />;
}
