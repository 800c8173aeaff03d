import { Anchor, Button, Group, Stack, Text, Title } from "@mantine/core";
import { Link } from "react-router";
import { Facts } from "../components/Facts";
import { StatusBadge } from "../components/StatusBadge";
import { TextLink } from "../components/TextLink";
import { Inspector } from "../graph/Network";
import { paths } from "../lib/paths";
import { grouped, sentenceCase } from "../lib/words";
import { type MapNode, type MapView, nameOf, VERBS } from "./drawing";

interface Props {
  view: MapView;
  node: MapNode | undefined;
  choose: (id: string) => void;
  narrow: (id: string) => void;
}

export function NodeFacts({ view, node, choose, narrow }: Props) {
  if (!node) {
    return (
      <Inspector label="Selected node">
        <Text c="dimmed">Choose a pipeline, a table or a folder to see its health and its links.</Text>
      </Inspector>
    );
  }
  const { id, name, kind, health, reason, run_id, counts } = node;
  const slots = Object.entries(counts).map(([state, count]) => `${grouped(count)} ${state}`);
  const link = (other: string) => (
    <Anchor component="button" inherit ta="left" onClick={() => choose(other)}>
      {nameOf(other)}
    </Anchor>
  );
  const edges = view.edges.filter(({ source, target }) => source === id || target === id);
  return (
    <Inspector label="Selected node">
      <Title order={2}>
        {kind === "pipeline" ? <TextLink to={paths.pipeline(name)}>{name}</TextLink> : name}
      </Title>
      <Facts
        facts={{
          Kind: sentenceCase(kind),
          Health: <StatusBadge status={health} />,
          Run: run_id && <TextLink to={paths.run(run_id)}>{run_id}</TextLink>,
          Slots: slots.length > 0 && slots.join(", "),
          "Downstream of": node.affected_by.length > 0 && (
            <Stack gap={0}>
              {node.affected_by.map((cause) => (
                <div key={cause}>{link(cause)}</div>
              ))}
            </Stack>
          ),
        }}
      />
      {reason && <Text c="dimmed">{reason}</Text>}
      <Group gap="xs">
        {edges.length > 0 && (
          <Button variant="default" onClick={() => narrow(id)}>
            Only above and below
          </Button>
        )}
        {kind === "pipeline" && (
          <Button component={Link} variant="default" to={paths.status(name, view.days)}>
            Its slots
          </Button>
        )}
      </Group>
      <Stack gap={2}>
        {edges.map(({ source, target, kind, label, is_active }) => (
          <Text key={`${source} ${kind} ${target}`} size="xs" c="dimmed">
            {source === id ? "It" : link(source)} {VERBS[kind]} {source === id ? link(target) : "it"}
            {label && ` (${label}${is_active ? "" : ", off"})`}
          </Text>
        ))}
      </Stack>
    </Inspector>
  );
}
