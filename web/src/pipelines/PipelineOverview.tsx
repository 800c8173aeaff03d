import { EmptyState } from "../components/states";

export function Component() {
  return <EmptyState title="Overview" />;
}
