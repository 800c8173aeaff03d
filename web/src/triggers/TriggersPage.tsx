import { Suspense } from "react";
import { useSearchParams } from "react-router";
import { lazyPart } from "../app/lazyPart";
import { CalendarTab } from "../calendar/CalendarTab";
import { LinkTabs } from "../components/LinkTabs";
import { PageHeader } from "../components/PageHeader";
import { LoadingState } from "../components/states";
import { TriggerList } from "./TriggerList";

const LoadTab = lazyPart(async () => ({ default: (await import("../load/LoadTab")).LoadTab }));

export function TriggersPage() {
  const [params] = useSearchParams();
  const tab = params.get("tab");
  const to = (view?: string) => {
    const kept = [...params].filter(([name]) => name === "date" || name === "tz");
    return `/triggers?${new URLSearchParams(view ? [["tab", view], ...kept] : kept)}`.replace(/\?$/, "");
  };
  const onCalendar = tab !== "list" && tab !== "load";
  return (
    <>
      <PageHeader title="Triggers" />
      <LinkTabs
        label="Views"
        tabs={[
          { label: "Calendar", to: to(), current: onCalendar },
          { label: "List", to: to("list"), current: tab === "list" },
          { label: "Load", to: to("load"), current: tab === "load" },
        ]}
      />
      {onCalendar && <CalendarTab />}
      {tab === "list" && <TriggerList />}
      <Suspense fallback={<LoadingState />}>{tab === "load" && <LoadTab />}</Suspense>
    </>
  );
}
