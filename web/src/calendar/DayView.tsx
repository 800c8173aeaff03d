import { CalendarOff, CalendarX, MousePointerClick } from "lucide-react";
import { useMemo, useState } from "react";
import { EmptyState } from "../components/states";
import { DisplayZone } from "../lib/time";
import { LineageModal } from "../lineage/LineageModal";
import type { Trouble } from "../lineage/summary";
import classes from "./calendar.module.css";
import { byHour, type Day, type Entry, keyOf, type Stretch, startsIn } from "./day";
import { Grid } from "./Grid";
import { GroupList } from "./GroupList";
import { StartDetails } from "./StartDetails";

/** It names times, not elements, so that it outlives a refresh and a change of width. */
interface Selection extends Stretch {
  start?: string;
  cameFrom?: string;
}

interface Props {
  day: Day;
  isFiltered: boolean;
  showsDetails: boolean;
  showDetails: () => void;
}

export function DayView({ day, isFiltered, showsDetails, showDetails }: Props) {
  const hours = useMemo(() => byHour(day), [day]);
  const triggers = useMemo(() => new Map(day.triggers.map((trigger) => [trigger.id, trigger])), [day]);
  const [selection, setSelection] = useState<Selection>();
  const [lineage, setLineage] = useState<{ runId: number; focus?: Trouble }>();
  const group = useMemo(() => (selection ? startsIn(hours, selection) : []), [hours, selection]);
  const start =
    group.length === 1 && !selection?.start
      ? group[0]
      : group.find((each) => keyOf(each) === selection?.start);
  const trigger = start && triggers.get(start.trigger_id);

  function select({ hour, from, to, starts }: Entry) {
    setSelection({ hour, from, to, start: starts.length === 1 ? keyOf(starts[0]) : undefined });
    showDetails();
  }

  function details() {
    if (!selection || group.length === 0) {
      return (
        <EmptyState title="No start selected" icon={MousePointerClick}>
          Select an entry to see its details.
        </EmptyState>
      );
    }
    if (!start || !trigger) {
      return (
        <GroupList
          key={`${selection.hour} ${selection.from}`}
          starts={group}
          triggers={triggers}
          cameFrom={selection.cameFrom}
          open={(chosen) => setSelection({ ...selection, start: keyOf(chosen) })}
        />
      );
    }
    const back = () => setSelection({ ...selection, start: undefined, cameFrom: selection.start });
    return (
      <StartDetails
        start={start}
        trigger={trigger}
        zone={day.timezone}
        back={group.length > 1 ? back : undefined}
        openLineage={(focus) => start.run_id && setLineage({ runId: start.run_id, focus })}
      />
    );
  }

  return (
    <div className={classes.day}>
      {day.items.length > 0 ? (
        <Grid day={day} hours={hours} triggers={triggers} selected={selection} select={select} />
      ) : (
        <div className={classes.grid}>
          <NoStarts isIncomplete={day.incomplete} isFiltered={isFiltered} />
        </div>
      )}
      {showsDetails && (
        <section aria-label="Details" className={classes.panel}>
          {details()}
        </section>
      )}
      <DisplayZone value={day.timezone}>
        {lineage && <LineageModal {...lineage} onClose={() => setLineage(undefined)} />}
      </DisplayZone>
    </div>
  );
}

function NoStarts({ isIncomplete, isFiltered }: { isIncomplete: boolean; isFiltered: boolean }) {
  if (isIncomplete) {
    return (
      <EmptyState title="No starts could be shown" icon={CalendarX}>
        The calendar is incomplete, so this day may not be empty.
      </EmptyState>
    );
  }
  return (
    <EmptyState title={isFiltered ? "No starts match" : "No starts on this day"} icon={CalendarOff}>
      {isFiltered ? "Try another search, status or tag." : "No enabled, recurring schedule has a slot on it."}
    </EmptyState>
  );
}
