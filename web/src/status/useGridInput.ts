import { type KeyboardEvent, type MouseEvent, type PointerEvent, useRef, useState } from "react";
import {
  type CellName,
  type Grid,
  NOTHING,
  nameAt,
  type Place,
  placeOf,
  type Selection,
  withBlock,
} from "./cells";

export interface Actions {
  selection: Selection;
  select: (selection: Selection) => void;
  /** Show that cell's slots, or none. */
  inspect: (cell: CellName | undefined) => void;
  openRun: (id: number) => void;
}

const PAGE = 15;
const HEADING = -1;

/** The mouse and the keyboard, as in a spreadsheet. Each cell and heading has `data-place`. */
export function useGridInput(grid: Grid, { selection, select, inspect, openRun }: Actions) {
  const last: Place = [grid.rows.length - 1, grid.columns.length - 1];
  const [activeName, setActiveName] = useState<CellName>();
  const active = placeOf(grid, activeName) ?? ([0, last[1]] as Place);
  // Where the block in the making began, and what was selected before it.
  const anchor = useRef<{ name: CellName; base: Selection }>(undefined);
  const isDragging = useRef(false);

  function moveTo(place: Place) {
    setActiveName(nameAt(grid, place));
  }

  function begin(place: Place, base: Selection) {
    anchor.current = { name: nameAt(grid, place), base };
    moveTo(place);
  }

  function extendTo(place: Place) {
    if (!placeOf(grid, anchor.current?.name)) begin(active, selection);
    const from = placeOf(grid, anchor.current?.name) ?? active;
    select(withBlock(anchor.current?.base ?? NOTHING, grid, from, place));
    moveTo(place);
  }

  function toggle(place: Place) {
    const [row, column] = nameAt(grid, place);
    begin(place, selection);
    select(withBlock(selection, grid, place, place, !selection.get(row)?.has(column)));
  }

  /** A whole row, a whole column, or all. */
  function selectLine([row, column]: Place, base: Selection) {
    const end: Place = [row === HEADING ? last[0] : row, column === HEADING ? last[1] : column];
    select(withBlock(base, grid, [Math.max(row, 0), Math.max(column, 0)], end));
  }

  function openRunAt([row, column]: Place) {
    const id = grid.rows[row]?.cells[column]?.run_id;
    if (id) openRun(id);
  }

  function press(event: MouseEvent) {
    const [place, adds] = [placeUnder(event), event.ctrlKey || event.metaKey];
    if (!place || event.button !== 0) return;
    if (place.includes(HEADING)) return selectLine(place, adds || event.shiftKey ? selection : NOTHING);
    isDragging.current = true;
    if (event.shiftKey) return extendTo(place);
    if (adds) return toggle(place);
    begin(place, NOTHING);
    select(withBlock(NOTHING, grid, place, place));
  }

  function drag(event: PointerEvent) {
    const place = placeUnder(event);
    isDragging.current &&= event.buttons === 1;
    if (isDragging.current && place && !place.includes(HEADING)) extendTo(place);
  }

  // After a drag the click is on the cells' common parent, which has no place.
  function click(event: MouseEvent) {
    const place = placeUnder(event);
    if (!place || place.includes(HEADING) || event.ctrlKey || event.metaKey || event.shiftKey) return;
    if (event.detail > 1) openRunAt(place);
    else inspect(nameAt(grid, place));
  }

  function type(event: KeyboardEvent) {
    const [[row, column], command] = [active, event.ctrlKey || event.metaKey];
    const moves: Record<string, Place> = {
      ArrowUp: [row - 1, column],
      ArrowDown: [row + 1, column],
      ArrowLeft: [row, column - 1],
      ArrowRight: [row, column + 1],
      PageUp: [row - PAGE, column],
      PageDown: [row + PAGE, column],
      Home: [command ? 0 : row, 0],
      End: [command ? last[0] : row, last[1]],
    };
    const move = moves[event.key]?.map((at, axis) => Math.max(0, Math.min(at, last[axis as 0 | 1]))) as Place;
    if (event.altKey) return;
    if (move && event.shiftKey) extendTo(move);
    else if (move) begin(move, selection);
    else if (event.key === "Enter") command ? openRunAt(active) : inspect(nameAt(grid, active));
    else if (event.key === " " && event.shiftKey) selectLine([row, HEADING], selection);
    else if (event.key === " ") command ? selectLine([HEADING, column], selection) : toggle(active);
    else if (event.key.toLowerCase() === "a" && command) selectLine([HEADING, HEADING], NOTHING);
    else if (event.key === "Escape") {
      begin(active, NOTHING);
      select(NOTHING);
      inspect(undefined);
    } else return;
    event.preventDefault();
  }

  return { active, handlers: { onMouseDown: press, onPointerOver: drag, onClick: click, onKeyDown: type } };
}

function placeUnder({ target }: MouseEvent): Place | undefined {
  const text = (target as HTMLElement).closest<HTMLElement>("[data-place]")?.dataset.place;
  return text?.split(" ").map(Number) as Place | undefined;
}
