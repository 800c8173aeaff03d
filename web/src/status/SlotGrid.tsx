/** biome-ignore-all lint/a11y/useSemanticElements: rows that are drawn only while in view cannot be a table's */
/** biome-ignore-all lint/a11y/useFocusableInteractive: the grid keeps the focus, and names its active cell */
import { defaultRangeExtractor, useVirtualizer } from "@tanstack/react-virtual";
import { type CSSProperties, memo, useEffect, useId, useLayoutEffect, useRef } from "react";
import { statusLook } from "../components/StatusBadge";
import { counted } from "../lib/words";
import { type Column, type Grid, keyOf, labelOf, type Row, titleOf } from "./cells";
import classes from "./status.module.css";
import { type Actions, useGridInput } from "./useGridInput";

const ROW_HEIGHT = 26;
const HEAD_HEIGHT = 40;
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

export function SlotGrid({ grid, ...actions }: Actions & { grid: Grid }) {
  const { rows, columns, by } = grid;
  const [box, id] = [useRef<HTMLDivElement>(null), useId()];
  const { active, handlers } = useGridInput(grid, actions);
  const inView = useVirtualizer({
    count: rows.length,
    getScrollElement: () => box.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 4,
    rangeExtractor: (range) =>
      [...new Set([...defaultRangeExtractor(range), active[0]])].sort((a, b) => a - b),
  });
  const activeId = `${id}${active.join("-")}`;

  // The newest days matter most.
  useLayoutEffect(() => {
    if (columns.length && box.current) box.current.scrollLeft = box.current.scrollWidth;
  }, [columns.length]);
  useEffect(() => {
    if (!box.current?.matches(":focus-visible")) return;
    document.getElementById(activeId)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [activeId, box]);

  const sizes = { "--columns": columns.length, "--row": `${ROW_HEIGHT}px`, "--head": `${HEAD_HEIGHT}px` };
  return (
    <div
      ref={box}
      role="grid"
      tabIndex={0}
      aria-label={`Pipelines by ${by}`}
      aria-multiselectable
      aria-rowcount={rows.length + 1}
      aria-activedescendant={activeId}
      className={classes.grid}
      style={sizes as CSSProperties}
      {...handlers}
    >
      <div role="row" aria-rowindex={1} className={classes.head}>
        <div role="columnheader" data-place="-1 -1" className={classes.title}>
          Pipeline
        </div>
        {columns.map((column, index) => (
          <div
            key={column.start}
            role="columnheader"
            data-place={`-1 ${index}`}
            title={labelOf(column, grid)}
            aria-label={labelOf(column, grid)}
          >
            <span>{headingOf(columns, index, by)}</span>
            {by === "day" ? column.start.slice(8, 10) : column.start.slice(11, 13)}
          </div>
        ))}
      </div>
      <div role="rowgroup" className={classes.body} style={{ height: inView.getTotalSize() }}>
        {inView.getVirtualItems().map(({ index }) => {
          const row = rows[index] as Row;
          return (
            <GridRow
              key={keyOf(row)}
              {...{ row, index, columns, by, id }}
              selected={actions.selection.get(keyOf(row))}
              active={index === active[0] ? active[1] : undefined}
            />
          );
        })}
      </div>
    </div>
  );
}

/** The month or the day, repeated so that one is always in view. Over the first column too, if there is room. */
function headingOf(columns: Column[], index: number, by: Grid["by"]): string {
  const isMarked = (column?: Column) =>
    by === "day"
      ? ["01", "08", "15", "22"].includes(column?.start.slice(8, 10) ?? "")
      : Number(column?.start.slice(11, 13)) % 6 === 0;
  if (!isMarked(columns[index]) && (index > 0 || isMarked(columns[1]))) return "";
  const { start } = columns[index] as Column;
  return `${by === "day" ? "" : `${Number(start.slice(8, 10))} `}${MONTHS[Number(start.slice(5, 7)) - 1]}`;
}

interface RowProps extends Pick<Grid, "columns" | "by"> {
  row: Row;
  index: number;
  id: string;
  selected?: ReadonlySet<string>;
  active?: number;
}

const GridRow = memo(function GridRow({ row, index, columns, by, id, selected, active }: RowProps) {
  return (
    <div role="row" aria-rowindex={index + 2} className={classes.row} style={{ top: index * ROW_HEIGHT }}>
      <div role="rowheader" data-place={`${index} -1`} title={titleOf(row)} className={classes.title}>
        {row.pipeline} <span>{row.trigger ?? "other runs"}</span>
      </div>
      {columns.map((column, place) => {
        const cell = row.cells[place];
        const count = cell?.slots ? `, among ${counted(cell.slots, "slot")}` : "";
        return (
          <div
            key={column.start}
            id={place === active ? `${id}${index}-${place}` : undefined}
            role="gridcell"
            title={`${titleOf(row)}, ${labelOf(column, { by })}: ${cell?.state ?? "no slot"}${count}`}
            aria-selected={selected?.has(column.start) ?? false}
            data-place={`${index} ${place}`}
            className={classes.cell}
          >
            {cell && <Mark state={cell.state} />}
          </div>
        );
      })}
    </div>
  );
});

/** Each state has a sign of its own, so colour is never the only difference. */
export function Mark({ state }: { state: string }) {
  return <i aria-hidden className={classes.mark} data-state={state} data-tone={statusLook(state).tone} />;
}
