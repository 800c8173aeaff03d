import { Button, Group, NativeSelect, Text } from "@mantine/core";
import { type ReactNode, useState } from "react";
import type { Schemas } from "../api/client";
import { useAction } from "../api/queries";
import { type Level, useDenial } from "../api/viewer";
import { type Column, DataTable } from "../components/DataTable";
import { Guarded } from "../components/Guarded";
import { PipelineSelect } from "../pipelines/PipelineSelect";

type Grant = Schemas["GrantView"];

const LEVELS: Record<Level, string> = {
  CAN_VIEW: "CAN_VIEW: see everything",
  CAN_MANAGE_RUN: "CAN_MANAGE_RUN: also start and stop runs",
  CAN_MANAGE: "CAN_MANAGE: also edit triggers",
};

function given({ source, group }: Grant): string {
  return (
    (source === "file" ? "In the pipeline's file" : "By an admin") + (group ? `, to the group ${group}` : "")
  );
}

function whyItStays({ source, group }: Grant): string | undefined {
  if (source === "file") return "Remove it from the pipeline's file";
  return group ? "Revoke it from the group" : undefined;
}

interface TableProps {
  label: string;
  grants: Grant[];
  remove: (pipeline: string) => Promise<unknown>;
}

export function GrantTable({ label, grants, remove }: TableProps) {
  const denial = useDenial()("admin");
  const revoke = useAction("The grant was not revoked", remove);
  const columns: Column<Grant>[] = [
    { title: "Pipeline", cell: ({ pipeline }) => pipeline },
    { title: "Level", cell: ({ level }) => level },
    { title: "Given", cell: given },
    {
      title: "Actions",
      align: "right",
      cell: (grant) => (
        <Guarded denial={denial ?? whyItStays(grant)}>
          <Button variant="default" size="compact-xs" miw={60} onClick={() => revoke.mutate(grant.pipeline)}>
            Revoke
          </Button>
        </Guarded>
      ),
    },
  ];
  const empty = (
    <Text c="dimmed" p="sm">
      No grants.
    </Text>
  );
  const rowKey = ({ source, pipeline, group }: Grant) => JSON.stringify([source, pipeline, group]);
  return <DataTable label={label} rows={grants} rowKey={rowKey} empty={empty} columns={columns} />;
}

interface FormProps {
  save: (pipeline: string, level: Level) => Promise<unknown>;
  /** A field for whom it is, and whether that is still empty. */
  children?: ReactNode;
  disabled?: boolean;
}

export function NewGrant({ save, children, disabled }: FormProps) {
  const [pipeline, setPipeline] = useState("");
  const [level, setLevel] = useState<Level>("CAN_VIEW");
  const grant = useAction(
    "Nothing was granted",
    () => save(pipeline, level),
    () => setPipeline(""),
  );
  return (
    <Group gap="xs">
      {children}
      <PipelineSelect
        size="xs"
        w={220}
        aria-label="Pipeline"
        placeholder="Pipeline"
        value={pipeline}
        onChange={setPipeline}
      />
      <NativeSelect
        size="xs"
        aria-label="Level"
        data={Object.entries(LEVELS).map(([value, label]) => ({ value, label }))}
        value={level}
        onChange={(event) => setLevel(event.target.value as Level)}
      />
      <Button
        variant="default"
        disabled={disabled || !pipeline}
        loading={grant.isPending}
        onClick={() => grant.mutate()}
      >
        Grant
      </Button>
    </Group>
  );
}
