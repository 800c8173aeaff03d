import { GitBranch } from "lucide-react";
import { useMemo } from "react";
import { tagColor } from "../components/TagChip";
import { counted } from "../lib/words";
import classes from "./calendar.module.css";
import { clockOf, type Entry, type Status, type Triggers } from "./day";
import { BY_URGENCY, lookOf, STATUSES } from "./statuses";

const MAX_COLORS = 4;
const short = (count: number) => (count < 1000 ? count : `${Math.floor(count / 1000)}K`);

interface Props {
  entry: Entry;
  triggers: Triggers;
  isSelected: boolean;
  isTabStop: boolean;
  onSelect: () => void;
  onFocus: () => void;
}

export function EntryButton({ entry, triggers, isSelected, isTabStop, onSelect, onFocus }: Props) {
  const { statuses, tags, downstream } = useMemo(() => tally(entry, triggers), [entry, triggers]);
  const [first] = entry.starts;
  const more = entry.starts.length - 1;
  const trigger = triggers.get(first.trigger_id);
  const label = [
    `${clockOf(first.scheduled_at)} ${trigger?.pipeline} / ${trigger?.name}${more ? ` +${more}` : ""}`,
    ...statuses.map(([status, count]) => `${more ? `${count} ` : ""}${STATUSES[status].word.toLowerCase()}`),
    ...(downstream ? [counted(downstream, "downstream run")] : []),
  ].join(", ");
  return (
    <button
      type="button"
      className={classes.entry}
      style={{ left: `calc(var(--axis) * ${entry.from / 3600})`, backgroundImage: stripes(tags) }}
      data-second={entry.from}
      data-worst={statuses[0]?.[0]}
      title={tags.length ? `${label}\nTags: ${tags.join(", ")}` : label}
      aria-pressed={isSelected}
      tabIndex={isTabStop ? 0 : -1}
      onClick={onSelect}
      onFocus={onFocus}
    >
      <span className={classes.spoken}>{label}</span>
      <span aria-hidden className={classes.name}>
        {trigger?.pipeline}
      </span>
      {more > 0 && (
        <span aria-hidden className={classes.more}>
          +{more}
        </span>
      )}
      <span aria-hidden className={classes.marks}>
        {statuses.map(([status, count]) => {
          const { tone, Icon } = lookOf(status);
          return (
            <span key={status} className={classes.mark} data-tone={tone} data-status={status}>
              <Icon size={11} strokeWidth={2.4} aria-hidden />
              {more ? short(count) : clockOf(first.scheduled_at)}
            </span>
          );
        })}
        {downstream > 0 && (
          <span className={classes.mark}>
            <GitBranch size={11} aria-hidden />
            {short(downstream)}
          </span>
        )}
      </span>
    </button>
  );
}

function stripes(tags: string[]): string | undefined {
  const stops = tags.map((tag, index) => `${tagColor(tag)} 0 ${((index + 1) / tags.length) * 100}%`);
  return stops.length ? `linear-gradient(${stops.join()})` : undefined;
}

function tally({ starts }: Entry, triggers: Triggers) {
  const counts = new Map<Status, number>();
  const tags = new Set<string>();
  let downstream = 0;
  for (const start of starts) {
    counts.set(start.status, (counts.get(start.status) ?? 0) + 1);
    downstream += start.downstream ?? 0;
    for (const tag of triggers.get(start.trigger_id)?.tags ?? []) tags.add(tag);
  }
  const statuses = [...counts].sort(([a], [b]) => BY_URGENCY.indexOf(a) - BY_URGENCY.indexOf(b));
  return { statuses, tags: [...tags].sort().slice(0, MAX_COLORS), downstream };
}
