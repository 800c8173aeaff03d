import { Stack, Text } from "@mantine/core";
import { useState } from "react";
import { useParams } from "react-router";
import { DataTable } from "../components/DataTable";
import { Notice } from "../components/Notice";
import { StatusBadge } from "../components/StatusBadge";
import { Loaded } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Durations } from "../durations/Durations";
import { Panel, Section } from "../forms/layout";
import { BlockGraph } from "../graph/BlockGraph";
import { RunsTable } from "../runs/RunsTable";
import classes from "../runs/runs.module.css";
import { VariableList } from "../variables/VariableList";
import { type Pipeline, usePipeline } from "./queries";

export function Component() {
  const { pipeline: name = "" } = useParams();
  return (
    <Loaded query={usePipeline(name)}>
      {(pipeline) => (
        <Stack gap="md">
          <Problems pipeline={pipeline} />
          <div className={classes.overview}>
            <BlockGraph blocks={pipeline.blocks} />
            <Panel title="Variables">
              <VariableList variables={pipeline.variables} parameters={pipeline.parameters} />
            </Panel>
          </div>
          <PipelineDurations key={name} pipeline={pipeline} />
          <Section
            className=""
            title="Recent runs"
            action={<TextLink to={`/runs?${new URLSearchParams({ pipeline: name })}`}>All runs</TextLink>}
          >
            <RunsTable filter={{ pipeline: name }} pageSize={10} />
          </Section>
        </Stack>
      )}
    </Loaded>
  );
}

function PipelineDurations({ pipeline: { name, blocks } }: { pipeline: Pipeline }) {
  const [block, choose] = useState<string>();
  return (
    <Section className="" title="Durations">
      <Durations pipeline={name} blocks={blocks.map((each) => each.name)} block={block} choose={choose} />
    </Section>
  );
}

function Problems({ pipeline: { error, problems, blocks } }: { pipeline: Pipeline }) {
  return (
    <>
      {error && (
        <Notice tone="bad" title="Its definition has errors.">
          {blocks.length
            ? "Triggers use its last good version, which is shown here."
            : "Nothing can run until it is mended."}
        </Notice>
      )}
      {problems.length > 0 && (
        <DataTable
          label="Problems"
          rows={problems}
          rowKey={(problem) => JSON.stringify(problem)}
          empty={null}
          columns={[
            {
              title: "Problem",
              width: 100,
              cell: ({ severity }) =>
                severity === "error" ? (
                  <StatusBadge status="error" />
                ) : (
                  <StatusBadge status="flagged" label="Warning" />
                ),
            },
            {
              title: "Where",
              cell: ({ file, line }) => (
                <Text ff="monospace" size="xs">
                  {line ? `${file}:${line}` : file}
                </Text>
              ),
            },
            { title: "What", cell: ({ field, message }) => (field ? `${field}: ${message}` : message) },
          ]}
        />
      )}
    </>
  );
}
