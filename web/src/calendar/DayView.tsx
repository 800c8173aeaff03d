import { CalendarOff, CalendarX, MousePointerClick } from "lucide-react";
import { type CSSProperties, useMemo, useState } from "react";
import { EmptyState } from "../components/states";
import { DisplayZone } from "../lib/time";
import { LineageModal } from "../lineage/LineageModal";
import type { Trouble } from "../lineage/summary";
import classes from "./calendar.module.css";
import { byHour, type Day, type Entry, entriesOf, keyOf, secondOf } from "./day";
import { Grid } from "./Grid";
import { GroupList } from "./GroupList";
import { StartDetails } from "./StartDetails";
import { entryMinutes, PANEL_WIDTH, useSize } from "./sizes";

const PANEL_IS_BELOW = "(max-width: 900px)"; // As in the style sheet.

/** It names times, not elements, so that it outlives a refresh and a change of width. */
interface Selection {
  hour: string;
  second: number;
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
  const { ref, width } = useSize<HTMLDivElement>();
  const minutes = entryMinutes(width, !matchMedia(PANEL_IS_BELOW).matches);
  const entry = useMemo(
    () =>
      selection &&
      entriesOf(selection.hour, hours.get(selection.hour) ?? [], minutes * 60).find(
        ({ from, to }) => from <= selection.second && selection.second <= to,
      ),
    [hours, selection, minutes],
  );
  const group = entry?.starts ?? [];
  const start =
    group.length === 1 && !selection?.start
      ? group[0]
      : group.find((each) => keyOf(each) === selection?.start);
  const trigger = start && triggers.get(start.trigger_id);

  function select({ hour, from, starts }: Entry) {
    setSelection({ hour, second: from, start: starts.length === 1 ? keyOf(starts[0]) : undefined });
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
          key={`${selection.hour} ${entry?.from}`}
          starts={group}
          triggers={triggers}
          cameFrom={selection.cameFrom}
          open={(chosen) =>
            setSelection({ ...selection, second: secondOf(chosen.scheduled_at), start: keyOf(chosen) })
          }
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
    <div ref={ref} className={classes.day} style={{ "--panel": `${PANEL_WIDTH}px` } as CSSProperties}>
      {day.items.length > 0 ? (
        <Grid
          day={day}
          hours={hours}
          triggers={triggers}
          minutes={minutes}
          selected={entry}
          select={select}
        />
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
      {isFiltered ? "Try another search, status or tag." : "No schedule has a slot or a run on it."}
    </EmptyState>
  );
}
