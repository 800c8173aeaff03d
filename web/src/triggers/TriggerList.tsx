import { EmptyState } from "../components/states";

export function TriggerList() {
  return <EmptyState title="List" />;
}
