import { EmptyState } from "../components/states";

export function CalendarTab() {
  return <EmptyState title="Calendar" />;
}
