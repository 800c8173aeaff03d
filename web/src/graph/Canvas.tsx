import "@xyflow/react/dist/style.css";
import { Controls, Handle, MarkerType, type Node, type NodeProps, Position, ReactFlow } from "@xyflow/react";
import { useMemo } from "react";
import type { Schemas } from "../api/client";
import { StatusBadge, statusLook } from "../components/StatusBadge";
import { counted, grouped, sentenceCase } from "../lib/words";
import { layered } from "../lineage/layout";
import classes from "./graph.module.css";

type Block = Schemas["BlockView"] & Partial<Schemas["RunBlockView"]>;
/** Where an edge comes from, and what it says if it is more than "after". */
type Source = [name: string, label?: string];

export interface CanvasProps {
  blocks: Block[];
  chosen?: string;
  choose?: (name: string) => void;
}

type BlockNode = Node<{ block: Block; isChosen: boolean; choose?: (name: string) => void }>;

const SIZE = { width: 190, height: 56 };
const FIT = { maxZoom: 1, padding: 0.08 };
const NODE_TYPES = { block: BlockCard };
const ARROW = { type: MarkerType.ArrowClosed, color: "var(--text-dim)" };

export default function Canvas({ blocks, chosen, choose }: CanvasProps) {
  // Statuses change often, and the shape almost never.
  const shape = JSON.stringify(blocks.map((block) => [block.name, sourcesOf(block)]));
  const { edges, places } = useMemo(() => laidOut(JSON.parse(shape)), [shape]);
  const nodes: BlockNode[] = blocks.map((block) => ({
    id: block.name,
    type: "block",
    position: places.get(block.name) ?? { x: 0, y: 0 },
    data: { block, isChosen: block.name === chosen, choose },
    ...SIZE,
    measured: SIZE,
  }));
  return (
    <ReactFlow
      key={shape}
      nodes={nodes}
      edges={edges}
      nodeTypes={NODE_TYPES}
      fitView
      fitViewOptions={FIT}
      minZoom={0.05}
      nodesDraggable={false}
      nodesConnectable={false}
      nodesFocusable={false}
      edgesFocusable={false}
      elementsSelectable={false}
      deleteKeyCode={null}
      panActivationKeyCode={null}
      zoomOnScroll={false}
      preventScrolling={false}
    >
      <Controls showInteractive={false} fitViewOptions={FIT} orientation="horizontal" />
    </ReactFlow>
  );
}

function sourcesOf({ upstream_blocks, when, conditions, watches }: Block): Source[] {
  const labels = new Map<string, string | undefined>(upstream_blocks.map((name) => [name, undefined]));
  for (const name of conditions) labels.set(name, "if true");
  for (const [name, outcome] of Object.entries(when)) labels.set(name, `if ${outcome}`);
  if (watches) labels.set(watches, "callback");
  return [...labels];
}

function detailOf({ label, dynamic, items, outcome }: Block): string {
  if (items) {
    const done = items.filter((item) => item.status === "completed").length;
    return `${done < items.length ? `${grouped(done)} of ` : ""}${counted(items.length, "item")}`;
  }
  if (typeof outcome === "boolean") return outcome ? "True" : "False";
  return sentenceCase(dynamic ? `dynamic ${label}` : label);
}

function laidOut(shape: [string, Source[]][]) {
  const edges = shape.flatMap(([target, sources]) =>
    sources.map(([source, label]) => ({
      id: JSON.stringify([source, target]),
      source,
      target,
      label,
      ariaLabel: `${source} before ${target}${label ? `, ${label}` : ""}`,
      markerEnd: ARROW,
    })),
  );
  const names = shape.map(([name]) => name);
  return { edges, places: layered(names, edges, SIZE) };
}

function BlockCard({ data: { block, isChosen, choose } }: NodeProps<BlockNode>) {
  const look = {
    className: classes.block,
    title: block.name,
    "data-tone": block.status && statusLook(block.status).tone,
  };
  const content = (
    <>
      <span className={classes.name}>{block.name}</span>
      <span className={classes.detail}>
        {block.status && <StatusBadge status={block.status} />}
        <span className={classes.sort}>{detailOf(block)}</span>
      </span>
    </>
  );
  return (
    <>
      <Handle type="target" position={Position.Left} />
      {choose ? (
        <button type="button" {...look} aria-pressed={isChosen} onClick={() => choose(block.name)}>
          {content}
        </button>
      ) : (
        <div {...look}>{content}</div>
      )}
      <Handle type="source" position={Position.Right} />
    </>
  );
}
