import { useLayoutEffect, useRef, useState } from "react";

export const LABEL_WIDTH = 64;
export const PANEL_WIDTH = 330;
const MIN_ENTRY_WIDTH = 112;
const ENTRY_MINUTES = [5, 7.5, 10, 12, 15, 20, 30];

/** An entry's span. It leaves room for the panel even while that is shut, so opening it regroups nothing. */
export function entryMinutes(width: number, hasPanelBeside: boolean): number {
  const track = width - LABEL_WIDTH - (hasPanelBeside ? PANEL_WIDTH : 0);
  return ENTRY_MINUTES.find((each) => (track * each) / (60 + each) >= MIN_ENTRY_WIDTH) ?? 60;
}

/** Measured before the first paint, so that no frame shows an empty grid. */
export function useSize<Element extends HTMLElement>() {
  const ref = useRef<Element>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current as Element;
    function measure() {
      const { clientWidth: width, clientHeight: height } = element;
      setSize((old) => (old.width === width && old.height === height ? old : { width, height }));
    }
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return { ref, ...size };
}
