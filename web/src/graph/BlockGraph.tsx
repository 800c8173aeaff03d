import { Suspense } from "react";
import { lazyPart } from "../app/lazyPart";
import { EmptyState, LoadingState } from "../components/states";
import type { CanvasProps } from "./Canvas";

const Canvas = lazyPart(() => import("./Canvas"));

/** A pipeline's blocks, in a box as high as they need. */
export function BlockGraph(props: CanvasProps) {
  return (
    <Suspense fallback={<LoadingState />}>
      {props.blocks.length ? <Canvas {...props} /> : <EmptyState title="No blocks" />}
    </Suspense>
  );
}
