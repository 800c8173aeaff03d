import { TriangleAlert } from "lucide-react";
import type { Schemas } from "../api/client";
import { dateInWords } from "../calendar/day";
import { withChoices } from "../calendar/useCalendar";
import { TextLink } from "../components/TextLink";
import { counted } from "../lib/words";
import classes from "./load.module.css";

export type Measure = "starts" | "peak" | "average";

const HOURS = Array.from({ length: 24 }, (_, hour) => hour);
const SHADES = 5;
const short = new Intl.NumberFormat("en-US", { notation: "compact" });
const pad = (hour: number) => String(hour).padStart(2, "0");

export function Heatmap({ load, measure }: { load: Schemas["LoadView"]; measure: Measure }) {
  const dates = [...new Set(load.items.map((item) => item.date))];
  const cells = new Map(load.items.map((item) => [`${item.date} ${item.hour}`, item]));
  const most = Math.max(...load.items.map((item) => item[measure]));
  const isOver = (item: Schemas["LoadHour"]) => item.peak > load.capacity;

  function cell(date: string, hour: number) {
    const item = cells.get(`${date} ${hour}`);
    if (!item) return <td key={hour} title="The clock skips this hour" />;
    const value = item[measure];
    return (
      <td
        key={hour}
        data-shade={value && Math.ceil((value / most) * SHADES)}
        title={`${pad(hour)}:00: ${counted(item.starts, "start")}; at once, ${item.peak} at most and ${item.average} on average`}
      >
        {isOver(item) && <TriangleAlert size={10} role="img" aria-label="Over capacity" />}
        {value > 0 && value < 0.1 ? "<0.1" : short.format(value < 1 ? Number(value.toFixed(1)) : value)}
      </td>
    );
  }

  return (
    <div className={classes.frame}>
      <table className={classes.heatmap} aria-label="Load by weekday and hour">
        <thead>
          <tr>
            <th scope="col">Day</th>
            {HOURS.map((hour) => (
              <th key={hour} scope="col">
                {pad(hour)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {dates.map((date) => (
            <tr key={date}>
              <th scope="row">
                <TextLink to={`/triggers?${withChoices({ tab: null, date })}`}>
                  {dateInWords(date, "short")}
                </TextLink>
              </th>
              {HOURS.map((hour) => cell(date, hour))}
            </tr>
          ))}
        </tbody>
      </table>
      {load.items.some(isOver) && (
        <p className={classes.legend}>
          <TriangleAlert size={12} aria-hidden /> More runs at once than there are workers
        </p>
      )}
    </div>
  );
}
