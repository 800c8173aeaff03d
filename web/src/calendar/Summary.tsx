import { CloseButton, Group, Text, Title } from "@mantine/core";
import { TagChip } from "../components/TagChip";
import { counted, grouped } from "../lib/words";
import classes from "./calendar.module.css";
import { type Day, dateInWords, type Status } from "./day";
import { BY_URGENCY, lookOf, STATUSES } from "./statuses";
import type { Calendar } from "./useCalendar";
import { FILTERABLE } from "./wanted";

const ALWAYS: Status[] = ["completed", "failed"];

export function Summary({ day, calendar }: { day: Day; calendar: Calendar }) {
  const others = BY_URGENCY.filter(
    (status) => !ALWAYS.includes(status) && (day.counts[status] || status === calendar.status),
  );
  return (
    <Group component="section" aria-label="Summary" gap={6}>
      <Title order={2}>{dateInWords(day.date, "long")}</Title>
      <Text c="dimmed" mr="auto">
        {day.timezone} · {counted(day.items.length, "start")}
        {day.hours.length !== 24 && ` · a day of ${day.hours.length} hours`}
      </Text>
      {calendar.tag && (
        <Group gap={0}>
          <TagChip tag={calendar.tag} />
          <CloseButton
            aria-label="Remove the tag filter"
            onClick={() => calendar.choose({ calendar_tag: null })}
          />
        </Group>
      )}
      {[...ALWAYS, ...others].map((status) => {
        const { tone, Icon } = lookOf(status);
        const isChosen = calendar.status === status;
        const content = (
          <>
            <Icon size={13} aria-hidden />
            {grouped(day.counts[status] ?? 0)} {STATUSES[status].word.toLowerCase()}
          </>
        );
        return FILTERABLE.includes(status) ? (
          <button
            key={status}
            type="button"
            className={classes.count}
            data-tone={tone}
            aria-pressed={isChosen}
            onClick={() => calendar.choose({ run_status: isChosen ? null : status })}
          >
            {content}
          </button>
        ) : (
          <span key={status} className={classes.count} data-tone={tone} title={STATUSES[status].note}>
            {content}
          </span>
        );
      })}
    </Group>
  );
}
