import { Text, Title } from "@mantine/core";
import { useVirtualizer } from "@tanstack/react-virtual";
import { useMemo, useRef } from "react";
import { tagColor } from "../components/TagChip";
import { counted } from "../lib/words";
import classes from "./calendar.module.css";
import { clockOf, keyOf, type Start, type Triggers } from "./day";
import { StartBadge } from "./statuses";

const ROW_HEIGHT = 48;

interface Props {
  starts: Start[];
  triggers: Triggers;
  /** The start that Back came from. */
  cameFrom: string | undefined;
  open: (start: Start) => void;
}

/** Failures first, then by time. */
export function GroupList({ starts, triggers, cameFrom, open }: Props) {
  const listed = useMemo(
    () => starts.toSorted((a, b) => Number(b.status === "failed") - Number(a.status === "failed")),
    [starts],
  );
  const scroller = useRef<HTMLDivElement>(null);
  const toFocus = useRef(cameFrom);
  const rows = useVirtualizer({
    count: starts.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    initialOffset: () => Math.max(listed.findIndex((start) => keyOf(start) === cameFrom) - 4, 0) * ROW_HEIGHT,
    overscan: 10,
  });
  const times = new Set([starts[0], starts.at(-1)].map((start) => start && clockOf(start.scheduled_at)));
  return (
    <>
      <Title order={2} className={classes.panelHead}>
        {counted(starts.length, "start")} at {[...times].join(" – ")}
      </Title>
      <div ref={scroller} className={classes.scroller}>
        <ul className={classes.occurrences} style={{ height: rows.getTotalSize() }}>
          {rows.getVirtualItems().map(({ index, start: top }) => {
            const start = listed[index] as Start;
            const trigger = triggers.get(start.trigger_id);
            const tag = trigger?.tags[0];
            return (
              <li key={keyOf(start)} style={{ top, height: ROW_HEIGHT }}>
                <button
                  type="button"
                  className={classes.occurrence}
                  onClick={() => open(start)}
                  ref={(button) => {
                    if (!button || toFocus.current !== keyOf(start)) return;
                    toFocus.current = undefined;
                    button.focus({ preventScroll: true });
                  }}
                >
                  <span className={classes.bar} style={{ background: tag && tagColor(tag) }} />
                  <span className={classes.names}>
                    <Text span fw={500} truncate>
                      {trigger?.pipeline}
                    </Text>{" "}
                    <Text span size="xs" c="dimmed" truncate>
                      {clockOf(start.scheduled_at)} · {trigger?.name}
                    </Text>
                  </span>{" "}
                  <StartBadge status={start.status} />
                </button>
              </li>
            );
          })}
        </ul>
      </div>
    </>
  );
}
