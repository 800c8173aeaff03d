import { Button, Checkbox, Group, NativeSelect, Text } from "@mantine/core";
import { useState } from "react";
import { answer, api } from "../api/client";
import { useAction } from "../api/queries";
import { type Level, useDenial, useViewer } from "../api/viewer";
import { DataTable } from "../components/DataTable";
import { Guarded } from "../components/Guarded";
import { Section } from "../forms/layout";
import { PipelineSelect } from "../pipelines/PipelineSelect";
import type { User } from "./queries";

const LEVELS: Record<Level, string> = {
  CAN_VIEW: "CAN_VIEW: see everything",
  CAN_MANAGE_RUN: "CAN_MANAGE_RUN: also start and stop runs",
  CAN_MANAGE: "CAN_MANAGE: also edit triggers",
};

export function Access({ user }: { user: User }) {
  const { name } = user;
  const denial = useDenial()("admin");
  const isSelf = useViewer().name === name;
  const setAdmin = useAction("Nothing was changed", (admin: boolean) =>
    answer(api.PATCH("/api/v1/users/{name}", { params: { path: { name } }, body: { admin } })),
  );
  const revoke = useAction("The grant was not revoked", (pipeline: string) =>
    answer(api.DELETE("/api/v1/users/{name}/grants/{pipeline}", { params: { path: { name, pipeline } } })),
  );
  return (
    <Section title="Access">
      <Group>
        <Guarded denial={denial ?? (isSelf ? "Another admin must change this" : undefined)}>
          <Checkbox
            size="xs"
            label="Admin: may do everything"
            checked={setAdmin.isPending ? setAdmin.variables : user.admin}
            onChange={(event) => setAdmin.mutate(event.target.checked)}
          />
        </Guarded>
      </Group>
      <DataTable
        label="Grants"
        rows={user.grants}
        rowKey={({ source, pipeline }) => `${source} ${pipeline}`}
        empty={
          <Text c="dimmed" p="sm">
            No grants.
          </Text>
        }
        columns={[
          { title: "Pipeline", cell: ({ pipeline }) => pipeline },
          { title: "Level", cell: ({ level }) => level },
          {
            title: "Given",
            cell: ({ source }) => (source === "file" ? "In the pipeline's file" : "By an admin"),
          },
          {
            title: "Actions",
            align: "right",
            cell: ({ source, pipeline }) => (
              <Guarded
                denial={denial ?? (source === "file" ? "Remove it from the pipeline's file" : undefined)}
              >
                <Button variant="default" size="compact-xs" onClick={() => revoke.mutate(pipeline)}>
                  Revoke
                </Button>
              </Guarded>
            ),
          },
        ]}
      />
      {!denial && <NewGrant name={name} />}
    </Section>
  );
}

function NewGrant({ name }: { name: string }) {
  const [pipeline, setPipeline] = useState("");
  const [level, setLevel] = useState<Level>("CAN_VIEW");
  const grant = useAction(
    "Nothing was granted",
    () =>
      answer(
        api.PUT("/api/v1/users/{name}/grants/{pipeline}", {
          params: { path: { name, pipeline } },
          body: { level },
        }),
      ),
    () => setPipeline(""),
  );
  return (
    <Group gap="xs">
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
      <Button variant="default" disabled={!pipeline} loading={grant.isPending} onClick={() => grant.mutate()}>
        Grant
      </Button>
    </Group>
  );
}
