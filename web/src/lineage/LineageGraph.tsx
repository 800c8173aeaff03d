import "@xyflow/react/dist/style.css";
import { Button, Group, Select, Stack, Text, useComputedColorScheme } from "@mantine/core";
import {
  Background,
  Controls,
  Handle,
  MarkerType,
  type Node,
  type NodeProps,
  Position,
  ReactFlow,
  ReactFlowProvider,
  useReactFlow,
} from "@xyflow/react";
import { ArrowUpRight, Search } from "lucide-react";
import { createContext, useContext, useMemo, useState } from "react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { Facts } from "../components/Facts";
import { StatusBadge } from "../components/StatusBadge";
import { Time } from "../components/Time";
import { paths } from "../lib/paths";
import { sentenceCase } from "../lib/words";
import { layered } from "./layout";
import classes from "./lineage.module.css";
import { DownstreamCounts, type Lineage, PartialNotice, type Trouble } from "./summary";

type Run = Schemas["RunView"];
type RunNode = Node<{ run: Run; isSubject: boolean }>;

const SIZE = { width: 208, height: 58 };
const FIT = { maxZoom: 1, padding: 0.12 };
const Inspected = createContext({ id: 0, inspect: (_: number) => {} });

interface Props {
  lineage: Lineage;
  focus?: Trouble;
}

export default function LineageGraph(props: Props) {
  return (
    <ReactFlowProvider>
      <Explorer {...props} />
    </ReactFlowProvider>
  );
}

function Explorer({ lineage, focus }: Props) {
  const flow = useReactFlow();
  const { nodes, edges } = useMemo(() => drawn(lineage), [lineage]);
  const [first] = useState(() => focus && troubled(lineage, focus)[0]);
  const [id, inspect] = useState(first ?? lineage.run_id);
  const inspected = useMemo(() => ({ id, inspect }), [id]);
  const run = lineage.runs.find((each) => each.id === id);

  function goTo(target: number | undefined) {
    if (target === undefined) return;
    inspect(target);
    void flow.fitView({ ...FIT, nodes: [{ id: String(target) }], duration: 200 });
  }

  function goToNext(trouble: Trouble) {
    const ids = troubled(lineage, trouble);
    goTo(ids[(ids.indexOf(id) + 1) % ids.length]);
  }

  return (
    <>
      <Group gap="md">
        <Select
          searchable
          size="xs"
          w={280}
          aria-label="Search for a pipeline"
          placeholder="Search for a pipeline"
          leftSection={<Search size={14} />}
          nothingFoundMessage="No run of such a pipeline"
          limit={50}
          value={null}
          key={id}
          data={lineage.runs.map((each) => ({
            value: String(each.id),
            label: `${each.pipeline} · run ${each.id}`,
          }))}
          onChange={(value) => goTo(Number(value))}
        />
        <DownstreamCounts lineage={lineage} focus={goToNext} />
        <Text size="xs" c="dimmed" ml="auto">
          A snapshot: reopen it to see changes
        </Text>
      </Group>
      {lineage.partial && <PartialNotice />}
      <div className={classes.split}>
        <Inspected value={inspected}>
          <ReactFlow
            aria-label="Connected runs"
            defaultNodes={nodes}
            defaultEdges={edges}
            nodeTypes={NODE_TYPES}
            colorMode={useComputedColorScheme()}
            fitView
            fitViewOptions={first ? { ...FIT, nodes: [{ id: String(first) }] } : FIT}
            minZoom={0.05}
            nodesDraggable={false}
            nodesConnectable={false}
            nodesFocusable={false}
            edgesFocusable={false}
            deleteKeyCode={null}
            panActivationKeyCode={null}
          >
            <Background />
            <Controls showInteractive={false} fitViewOptions={FIT} />
          </ReactFlow>
        </Inspected>
        {run && <Inspector run={run} />}
      </div>
    </>
  );
}

function RunBox({ data: { run, isSubject } }: NodeProps<RunNode>) {
  const { id, inspect } = useContext(Inspected);
  const flow = useReactFlow();
  return (
    <>
      <Handle type="target" position={Position.Left} className={classes.handle} />
      <button
        type="button"
        className={classes.node}
        style={SIZE}
        aria-pressed={id === run.id}
        onClick={() => inspect(run.id)}
        onFocus={(event) => {
          if (!event.target.matches(":focus-visible")) return;
          void flow.fitView({ nodes: [{ id: String(run.id) }], maxZoom: flow.getZoom() });
        }}
      >
        <Text span fw={600} truncate title={run.pipeline}>
          {run.pipeline}
        </Text>
        <Group component="span" justify="space-between" gap={4} wrap="nowrap">
          <Text span size="xs" c="dimmed" truncate>
            Run {run.id}
            {isSubject && " (this)"}
          </Text>
          <StatusBadge status={run.status} />
        </Group>
      </button>
      <Handle type="source" position={Position.Right} className={classes.handle} />
    </>
  );
}

const NODE_TYPES = { run: RunBox };

function Inspector({ run }: { run: Run }) {
  return (
    <Stack component="section" aria-label="Selected run" gap="sm" className={classes.inspector}>
      <Text fw={600}>{run.pipeline}</Text>
      <Facts
        facts={{
          Run: run.id,
          Status: <StatusBadge status={run.status} />,
          Origin: sentenceCase(run.origin),
          Trigger: run.trigger_name,
          "Called by": run.parent_run_id && `${run.parent_block} in run ${run.parent_run_id}`,
          Started: <Time value={run.started_at} />,
          Ended: <Time value={run.finished_at} />,
        }}
      />
      {run.reason && <Text c="dimmed">{run.reason}</Text>}
      <Button
        component={Link}
        to={paths.run(run.id)}
        target="_blank"
        variant="default"
        rightSection={<ArrowUpRight size={14} />}
        flex="none"
      >
        View run
      </Button>
    </Stack>
  );
}

function drawn(lineage: Lineage) {
  const edges = lineage.edges.map((edge) => ({
    id: `${edge.parent_run_id} ${edge.run_id}`,
    source: String(edge.parent_run_id),
    target: String(edge.run_id),
    selectable: false,
    markerEnd: { type: MarkerType.ArrowClosed },
  }));
  const ids = lineage.runs.map((run) => String(run.id));
  const places = layered(ids, edges, SIZE);
  const nodes: RunNode[] = lineage.runs.map((run) => ({
    ...SIZE,
    id: String(run.id),
    type: "run",
    position: places.get(String(run.id)) ?? { x: 0, y: 0 },
    data: { run, isSubject: run.id === lineage.run_id },
  }));
  return { nodes, edges };
}

/** The runs behind a downstream count. Runs come oldest first, so each after its parent. */
function troubled(lineage: Lineage, trouble: Trouble): number[] {
  const reached = new Set<number | null>([lineage.run_id]);
  return lineage.runs
    .filter((run) => reached.has(run.parent_run_id) && reached.add(run.id))
    .filter((run) => (trouble === "failed" ? run.status === "failed" : run.started_at === null))
    .map((run) => run.id);
}
