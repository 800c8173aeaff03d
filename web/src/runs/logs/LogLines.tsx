import { Button } from "@mantine/core";
import { ArrowDown } from "lucide-react";
import { useLayoutEffect, useRef, useState } from "react";
import classes from "../runs.module.css";
import { type Line, shownText } from "./buffer";

const LINE_HEIGHT = 18;
const SPARE_LINES = 30;
const LINES_BELOW_ANCHOR = 3;

interface Props {
  lines: Line[];
  height: number;
  /** In characters. */
  sourceWidth: number;
  sourceOf: (line: Line) => string;
  /** The line to open at, in place of the last. */
  anchor?: Line;
}

/** Draws only the lines in view, and stays at the anchor or the end until the reader scrolls away from it. */
export function LogLines({ lines, height, sourceWidth, sourceOf, anchor }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const [scrolledTo, setTop] = useState<number | "end">();
  const fullHeight = lines.length * LINE_HEIGHT;
  const lastTop = Math.max(0, fullHeight - height);

  const anchorTop = anchor && (lines.lastIndexOf(anchor) + 1 + LINES_BELOW_ANCHOR) * LINE_HEIGHT - height;
  const opensAt = anchorTop === undefined || anchorTop >= lastTop ? "end" : Math.max(0, anchorTop);
  const top = scrolledTo ?? opensAt;
  const heldAt = top === "end" ? fullHeight : scrolledTo === undefined ? top : undefined;
  const placedAt = useRef<number>(undefined);

  useLayoutEffect(() => {
    if (heldAt === undefined || !scroller.current) return;
    scroller.current.scrollTop = heldAt;
    placedAt.current = scroller.current.scrollTop;
  }, [heldAt]);

  const wasAskedFor = anchor?.number !== undefined;
  useLayoutEffect(() => {
    if (wasAskedFor) scroller.current?.scrollIntoView({ block: "nearest" });
  }, [wasAskedFor]);

  const first = Math.max(
    0,
    Math.floor((top === "end" ? lastTop : Math.min(top, lastTop)) / LINE_HEIGHT) - SPARE_LINES,
  );
  const shown = lines.slice(first, first + Math.ceil(height / LINE_HEIGHT) + 2 * SPARE_LINES);
  return (
    <div style={{ position: "relative" }}>
      <div
        ref={scroller}
        role="log"
        aria-label="Log"
        aria-live="off"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it is scrolled with the keyboard.
        tabIndex={0}
        className={classes.log}
        style={{ height }}
        onScroll={({ currentTarget: box }) => {
          if (box.scrollTop === placedAt.current) return; // Our own doing, and not the reader's.
          placedAt.current = undefined;
          setTop(box.scrollHeight - box.scrollTop - box.clientHeight < LINE_HEIGHT ? "end" : box.scrollTop);
        }}
      >
        <div style={{ height: fullHeight, paddingTop: first * LINE_HEIGHT }}>
          {shown.map((line, index) => (
            <div
              key={first + index}
              className={classes.line}
              data-ending={line.ending}
              aria-current={(line === anchor && !line.ending) || undefined}
            >
              <span className={classes.source} style={{ width: `${sourceWidth}ch` }}>
                {sourceOf(line)}
              </span>
              <span>{shownText(line)}</span>
            </div>
          ))}
        </div>
      </div>
      {top !== "end" && (
        <Button
          variant="default"
          pos="absolute"
          right={24}
          bottom={20}
          leftSection={<ArrowDown size={14} />}
          onClick={() => setTop("end")}
        >
          Jump to the end
        </Button>
      )}
    </div>
  );
}
