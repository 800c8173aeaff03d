import { lazy, Suspense } from "react";
import { useSearchParams } from "react-router";
import { CalendarTab } from "../calendar/CalendarTab";
import { LinkTabs } from "../components/LinkTabs";
import { PageHeader } from "../components/PageHeader";
import { LoadingState } from "../components/states";
import { TriggerList } from "./TriggerList";

const LoadTab = lazy(async () => ({ default: (await import("../load/LoadTab")).LoadTab }));

export function TriggersPage() {
  const tab = useSearchParams()[0].get("tab");
  const onCalendar = tab !== "list" && tab !== "load";
  return (
    <>
      <PageHeader title="Triggers" />
      <LinkTabs
        label="Views"
        tabs={[
          { label: "Calendar", to: "/triggers", current: onCalendar },
          { label: "List", to: "/triggers?tab=list", current: tab === "list" },
          { label: "Load", to: "/triggers?tab=load", current: tab === "load" },
        ]}
      />
      {onCalendar && <CalendarTab />}
      {tab === "list" && <TriggerList />}
      <Suspense fallback={<LoadingState />}>{tab === "load" && <LoadTab />}</Suspense>
    </>
  );
}
