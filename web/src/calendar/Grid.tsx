import {
  type CSSProperties,
  type KeyboardEvent,
  type ReactNode,
  useDeferredValue,
  useLayoutEffect,
  useMemo,
  useState,
} from "react";
import classes from "./calendar.module.css";
import {
  type Day,
  type Entry,
  entriesOf,
  hourOf,
  offsetOf,
  type Start,
  type Stretch,
  secondOf,
  type Triggers,
} from "./day";
import { EntryButton } from "./EntryButton";
import { LABEL_WIDTH, useSize } from "./sizes";

const ROW_HEIGHT = 47;
const MARKS = [0, 10, 20, 30, 40, 50];

interface Props {
  day: Day;
  hours: Map<string, Start[]>;
  triggers: Triggers;
  /** How much of an hour an entry spans. */
  minutes: number;
  selected: Stretch | undefined;
  select: (entry: Entry) => void;
}

const pad = (number: number) => String(number).padStart(2, "0");
const overlaps = (a: Stretch, b?: Stretch) => a.hour === b?.hour && a.from <= b.to && b.from <= a.to;

/** Overlapping starts share an entry, so a day of any size has only a few hundred elements. */
export function Grid({ day, hours, triggers, minutes, selected, select }: Props) {
  const { ref, width, height } = useSize();
  // Past the hour's end there is room for one entry, so that a start at :59 stays in its place.
  const track = Math.max(width - LABEL_WIDTH, 0);
  const axis = (track * 60) / (60 + minutes);
  const isMeasured = width > 0;
  const rows = useMemo(
    () =>
      day.hours.map((at) => ({
        at,
        entries: isMeasured ? entriesOf(hourOf(at), hours.get(hourOf(at)) ?? [], minutes * 60) : [],
      })),
    [day, hours, minutes, isMeasured],
  );

  const [focused, setFocused] = useState<Stretch>();
  const entries = rows.flatMap((row) => row.entries);
  const tabStop =
    entries.find((entry) => overlaps(entry, focused)) ??
    entries.find((entry) => entry.hour === hourOf(day.now)) ??
    entries[0];

  // The day opens on the present hour, or else on its first start. The rows in view there are drawn first.
  const present = rows.findIndex(({ at }) => hourOf(at) === hourOf(day.now));
  const middle = present < 0 ? rows.findIndex((row) => row.entries.length > 0) : present;
  const top = Math.max(
    Math.min((middle + 0.5) * ROW_HEIGHT - height / 2, (rows.length + 1) * ROW_HEIGHT - height),
    0,
  );
  const drawsAll = useDeferredValue(isMeasured);
  const isDrawn = (row: number) =>
    drawsAll || ((row + 2) * ROW_HEIGHT > top && row * ROW_HEIGHT < top + height);
  useLayoutEffect(() => {
    if (isMeasured) ref.current?.scrollTo(0, top);
  }, [day.date, day.timezone, isMeasured]);

  const hasTwoOffsets = new Set(day.hours.map(offsetOf)).size > 1;
  const sizes = {
    "--row": `${ROW_HEIGHT}px`,
    "--label": `${LABEL_WIDTH}px`,
    "--axis": `${axis}px`,
    "--entry": `${track - axis - 4}px`,
  };
  return (
    <section
      ref={ref}
      aria-label="Starts by hour"
      className={classes.grid}
      style={sizes as CSSProperties}
      onKeyDown={moveFocus}
    >
      <div className={classes.ruler} aria-hidden>
        {MARKS.map((minute) => (
          <span key={minute} style={{ left: `calc(var(--label) + var(--axis) * ${minute / 60})` }}>
            :{pad(minute)}
          </span>
        ))}
      </div>
      <ol className={classes.hours}>
        {rows.map(({ at, entries }, row) => {
          const isNow = hourOf(at) === hourOf(day.now);
          return (
            <li key={at} className={classes.hour} aria-current={isNow ? "time" : undefined}>
              <time dateTime={at} className={classes.hourLabel}>
                {at.slice(11, 16)}
                {hasTwoOffsets && <small>{offsetOf(at)}</small>}
              </time>
              <Track hour={at.slice(11, 13)} axis={axis}>
                {isNow && (
                  <span
                    className={classes.now}
                    style={{ left: `calc(var(--axis) * ${secondOf(day.now) / 3600})` }}
                  />
                )}
                {isDrawn(row) &&
                  entries.map((entry) => (
                    <EntryButton
                      key={entry.from}
                      entry={entry}
                      triggers={triggers}
                      isSelected={overlaps(entry, selected)}
                      isTabStop={entry === tabStop}
                      onSelect={() => select(entry)}
                      onFocus={() => setFocused(entry)}
                    />
                  ))}
              </Track>
            </li>
          );
        })}
      </ol>
    </section>
  );
}

/** One hour's minutes. It shows the time under the pointer. */
function Track({ hour, axis, children }: { hour: string; axis: number; children: ReactNode }) {
  const [minute, setMinute] = useState<number>();
  return (
    <div
      className={classes.track}
      onPointerLeave={() => setMinute(undefined)}
      onPointerMove={({ clientX, currentTarget, target }) => {
        const pointed = Math.floor(((clientX - currentTarget.getBoundingClientRect().left) / axis) * 60);
        setMinute(target === currentTarget && pointed >= 0 && pointed < 60 ? pointed : undefined);
      }}
    >
      {children}
      {minute !== undefined && (
        <span className={classes.pointer} style={{ left: (axis * minute) / 60 }}>
          <span role="tooltip">
            {hour}:{pad(minute)}
          </span>
        </span>
      )}
    </div>
  );
}

/** The grid is one tab stop, and the arrow keys move within it. */
function moveFocus(event: KeyboardEvent<HTMLElement>) {
  const current = event.target as HTMLElement;
  const all = [...event.currentTarget.querySelectorAll("button")];
  const index = all.indexOf(current as HTMLButtonElement);
  const distance = (to: HTMLElement) => Math.abs(Number(to.dataset.second) - Number(current.dataset.second));
  const inNextRow = (candidates: HTMLElement[]) => {
    const row = candidates.find((each) => each.parentElement !== current.parentElement)?.parentElement;
    return candidates
      .filter((each) => each.parentElement === row)
      .sort((a, b) => distance(a) - distance(b))[0];
  };
  const target = {
    ArrowLeft: all[index - 1],
    ArrowRight: all[index + 1],
    ArrowUp: inNextRow(all.slice(0, index).reverse()),
    ArrowDown: inNextRow(all.slice(index)),
    Home: all[0],
    End: all.at(-1),
  }[event.key];
  if (target) {
    event.preventDefault();
    target.focus();
  }
}
