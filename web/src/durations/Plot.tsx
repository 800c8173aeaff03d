import { Text } from "@mantine/core";
import { type KeyboardEvent, useState } from "react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { statusLook } from "../components/StatusBadge";
import { paths } from "../lib/paths";
import { formatDuration, formatTime, useDisplayZone } from "../lib/time";
import classes from "./durations.module.css";

type Point = Schemas["DurationView"];

/** A bar for each run, in the order of their starts. Each leads to its run, and the arrow keys move among them. */
export function Plot({ points, block, runId }: { points: Point[]; block?: string; runId?: number }) {
  const zone = useDisplayZone();
  const [pointed, point] = useState<number>();
  const top = Math.max(0.001, ...points.map(({ seconds }) => seconds));
  const completed = points.filter(({ status }) => status === "completed").map(({ seconds }) => seconds);
  const median = medianOf(completed);
  const shown = points.find((each) => each.run_id === (pointed ?? runId));
  const inWords = ({ run_id, status, seconds, started_at, is_retried }: Point) =>
    `Run ${run_id}: ${formatDuration(seconds)}, ${status}${is_retried ? " after a retry" : ""}, ${formatTime(started_at, zone, false)}`;
  const ends = [points[0], points.at(-1)].map((each) => each && formatTime(each.started_at, zone, false));
  return (
    <figure aria-label="Durations over time" className={classes.plot}>
      <div className={classes.scale} aria-hidden>
        <span>{formatDuration(top)}</span>
        <span>{formatDuration(top / 2)}</span>
        <span>0</span>
      </div>
      <div className={classes.bars} data-dense={points.length > 100 || undefined}>
        {points.map((each) => (
          <Link
            key={each.run_id}
            to={paths.run(each.run_id) + (block ? `?${new URLSearchParams({ block })}` : "")}
            aria-label={inWords(each)}
            aria-current={each.run_id === runId || undefined}
            tabIndex={each === (shown ?? points.at(-1)) ? 0 : -1}
            data-tone={statusLook(each.status).tone}
            onPointerEnter={() => point(each.run_id)}
            onFocus={() => point(each.run_id)}
            onKeyDown={moveFocus}
          >
            <span style={{ height: `${(each.seconds / top) * 100}%` }} />
          </Link>
        ))}
        {median !== undefined && <hr aria-hidden style={{ bottom: `${(median / top) * 100}%` }} />}
      </div>
      <div className={classes.dates} aria-hidden>
        <span>{ends[0]}</span>
        <span>{points.length > 1 && ends[1]}</span>
      </div>
      <Text component="figcaption" size="xs" c="dimmed">
        {median === undefined
          ? "None completed."
          : `Median of the completed: ${formatDuration(median)} (dashed).`}{" "}
        {shown && inWords(shown)}
      </Text>
    </figure>
  );
}

function medianOf(values: number[]): number | undefined {
  const sorted = [...values].sort((one, other) => one - other);
  const [low, high] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  return low === undefined || high === undefined ? undefined : (low + high) / 2;
}

function moveFocus({ key, currentTarget }: KeyboardEvent<HTMLElement>) {
  const next = {
    ArrowLeft: currentTarget.previousElementSibling,
    ArrowRight: currentTarget.nextElementSibling,
  }[key];
  if (next instanceof HTMLAnchorElement) next.focus();
}
