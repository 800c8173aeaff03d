import { lazy, Suspense } from "react";
import { EmptyState, LoadingState } from "../components/states";
import type { CanvasProps } from "./Canvas";
import classes from "./graph.module.css";

const Canvas = lazy(() => import("./Canvas"));

/** A pipeline's blocks, left to right. */
export function BlockGraph({ height, ...props }: CanvasProps & { height: number }) {
  return (
    <section aria-label="Graph of blocks" className={classes.frame} style={{ height }}>
      <Suspense fallback={<LoadingState />}>
        {props.blocks.length ? <Canvas {...props} /> : <EmptyState title="No blocks" />}
      </Suspense>
    </section>
  );
}
