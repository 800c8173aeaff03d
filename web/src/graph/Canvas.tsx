import "@xyflow/react/dist/style.css";
import { Controls, Handle, MarkerType, type Node, type NodeProps, Position, ReactFlow } from "@xyflow/react";
import { useMemo } from "react";
import { StatusBadge, statusLook } from "../components/StatusBadge";
import { sentenceCase } from "../lib/words";
import { layered } from "../lineage/layout";
import classes from "./graph.module.css";

interface Block {
  name: string;
  kind: string;
  upstream_blocks: string[];
  status?: string;
}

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
  const shape = JSON.stringify(blocks.map((block) => [block.name, block.upstream_blocks]));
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

function laidOut(shape: [string, string[]][]) {
  const edges = shape.flatMap(([target, sources]) =>
    sources.map((source) => ({
      id: JSON.stringify([source, target]),
      source,
      target,
      ariaLabel: `${source} before ${target}`,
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
        {block.status ? <StatusBadge status={block.status} /> : sentenceCase(block.kind)}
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
