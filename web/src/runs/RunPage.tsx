import { Code, Stack, Tabs, Text } from "@mantine/core";
import { useState } from "react";
import { useParams } from "react-router";
import { Facts } from "../components/Facts";
import { Notice } from "../components/Notice";
import { PageHeader } from "../components/PageHeader";
import { EmptyState, Loaded } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { Panel } from "../forms/layout";
import { BlockGraph } from "../graph/BlockGraph";
import { DismissRun } from "../inputs/dismissing";
import { inputsInWords } from "../inputs/words";
import { paths } from "../lib/paths";
import { counted } from "../lib/words";
import { VariableList } from "../variables/VariableList";
import { Attempts } from "./Attempts";
import { BackfillLink, originWord, ParentLink, TriggerLink } from "./Cause";
import { Elapsed } from "./Elapsed";
import { Items } from "./Items";
import { Logs } from "./logs/RunLogs";
import type { LogChoice } from "./logs/useFollow";
import { type RunDetail, useRun } from "./queries";
import { RunActions } from "./RunActions";
import { RunBadges } from "./RunBadges";
import { RunEvent } from "./RunEvent";
import { RunsTable } from "./RunsTable";
import classes from "./runs.module.css";
import { Timeline } from "./Timeline";

const PICTURE_HEIGHT = 220;
const CRUMBS = [{ label: "Runs", to: "/runs" }];

export function Component() {
  const { id } = useParams();
  const query = useRun(Number(id));
  return (
    <>
      {!query.data && <PageHeader title={`Run ${id}`} crumbs={CRUMBS} />}
      <Loaded query={query}>{(run) => <RunView key={run.id} run={run} />}</Loaded>
    </>
  );
}

function RunView({ run }: { run: RunDetail }) {
  const [choice, setChoice] = useState<LogChoice>({});
  const [tab, setTab] = useState<string | null>("logs");
  const owed = inputsInWords(run.owed);
  function showLogs(next: LogChoice) {
    setChoice(next);
    setTab("logs");
  }
  function toggle(next: LogChoice) {
    showLogs(next.block === choice.block && next.attempt === choice.attempt ? {} : next);
  }
  return (
    <>
      <PageHeader
        title={`Run ${run.id}`}
        crumbs={[
          ...CRUMBS,
          { label: run.pipeline, to: `/runs?${new URLSearchParams({ pipeline: run.pipeline })}` },
        ]}
        badges={<RunBadges run={run} />}
        actions={
          <RunActions run={run} chosenBlock={run.blocks.find(({ name }) => name === choice.block)?.name} />
        }
      />
      <Stack gap="sm">
        {run.reason && <Notice tone={run.status === "failed" ? "bad" : "quiet"}>{run.reason}</Notice>}
        {run.blocks.map(({ name, status, attempts }) => {
          const why = status === "skipped" && attempts.at(-1)?.error;
          return (
            why &&
            !run.reason?.includes(why) && (
              <Notice key={name} tone="quiet">
                {name} was skipped: {why}
              </Notice>
            )
          );
        })}
        {run.superseded_by && (
          <Notice tone="quiet" title="Superseded.">
            <TextLink to={paths.run(run.superseded_by)} underline="always">
              Run {run.superseded_by}
            </TextLink>{" "}
            has taken over its input or its date, so a retry must be forced.
          </Notice>
        )}
        {run.met_changed_code.length > 0 && (
          <Notice tone="warn" title="The code changed during this run.">
            The commands of {run.met_changed_code.join(", ")} read the project folder, so they may have met
            another version.
          </Notice>
        )}
        {owed && (
          <Notice tone="warn" title={`It owes ${owed}.`} action={<DismissRun run={run} size="compact-xs" />}>
            Retry the run to process that input, or dismiss it.
          </Notice>
        )}
        {run.blocks.map(
          ({ name, waits_for_pool }) =>
            waits_for_pool && (
              <Notice key={name} tone="quiet">
                {name} waits for a slot of the pool{" "}
                <TextLink to="/pools" underline="always">
                  {waits_for_pool}
                </TextLink>
                .
              </Notice>
            ),
        )}
        {run.blocks.map(
          ({ name, retry_at }) =>
            retry_at && (
              <Notice key={name} tone="quiet">
                {name} is tried again at <Time value={retry_at} />.
              </Notice>
            ),
        )}
        {run.blocks.map(
          ({ name, check_at, checks }) =>
            check_at && (
              <Notice key={name} tone="quiet">
                {name} has looked {counted(checks ?? 0, "time")}, and looks again at <Time value={check_at} />
                .
              </Notice>
            ),
        )}
        <div className={classes.overview}>
          <Tabs defaultValue="graph" keepMounted={false}>
            <Tabs.List mb="xs" aria-label="Blocks">
              <Tabs.Tab value="graph">Graph</Tabs.Tab>
              <Tabs.Tab value="timeline">Timeline</Tabs.Tab>
            </Tabs.List>
            <Tabs.Panel value="graph">
              <BlockGraph
                height={PICTURE_HEIGHT}
                blocks={run.blocks}
                chosen={choice.block}
                choose={(block) => toggle({ block })}
              />
            </Tabs.Panel>
            <Tabs.Panel value="timeline">
              <Timeline height={PICTURE_HEIGHT} run={run} chosen={choice} choose={toggle} />
            </Tabs.Panel>
          </Tabs>
          <Details run={run} />
        </div>
        <Tabs value={tab} onChange={setTab} keepMounted={false}>
          <Tabs.List mb="xs" aria-label="Input and output">
            <Tabs.Tab value="logs">Logs</Tabs.Tab>
            {run.blocks.some((block) => block.items) && <Tabs.Tab value="items">Items</Tabs.Tab>}
            <Tabs.Tab value="attempts">Attempts</Tabs.Tab>
            <Tabs.Tab value="variables">Variables</Tabs.Tab>
            <Tabs.Tab value="event">Event</Tabs.Tab>
            <Tabs.Tab value="children">Child runs</Tabs.Tab>
          </Tabs.List>
          <Tabs.Panel value="logs">
            <Logs run={run} choice={choice} choose={setChoice} />
          </Tabs.Panel>
          <Tabs.Panel value="attempts">
            <Attempts run={run} showLogs={showLogs} />
          </Tabs.Panel>
          <Tabs.Panel value="items">
            <Items run={run} showLogs={(block) => showLogs({ block })} />
          </Tabs.Panel>
          <Tabs.Panel value="variables">
            <VariableList variables={run.variables} />
          </Tabs.Panel>
          <Tabs.Panel value="event">
            <RunEvent run={run} />
          </Tabs.Panel>
          <Tabs.Panel value="children">
            <RunsTable
              label="Child runs"
              filter={{ parent_run_id: run.id }}
              empty={<EmptyState title="It has started no other run" />}
            />
          </Tabs.Panel>
        </Tabs>
      </Stack>
    </>
  );
}

function Details({ run }: { run: RunDetail }) {
  return (
    <Panel title="Details">
      <Facts
        facts={{
          Pipeline: <TextLink to={paths.pipeline(run.pipeline)}>{run.pipeline}</TextLink>,
          Origin: originWord(run.origin),
          Trigger: run.trigger_id && <TriggerLink run={run} />,
          Backfill: run.backfill_id && <BackfillLink run={run} />,
          Parent: run.parent_run_id && (
            <>
              <ParentLink run={run} />
              <Text span c="dimmed">
                {run.parent_block && ` · ${run.parent_block}`}
              </Text>
            </>
          ),
          Code: run.code_version && <Code title={run.code_version}>{run.code_version.slice(0, 12)}</Code>,
          Commit: run.git_commit && <Code title={run.git_commit}>{run.git_commit.slice(0, 12)}</Code>,
          Priority: run.priority !== 0 && run.priority,
          "Limited by": run.concurrency_key,
          "Execution date": <Time value={run.execution_date} />,
          Day: `${run.ds} in ${run.timezone}`,
          Downstream: !run.downstream && "Sets off no run-after trigger",
          Created: <Time value={run.created_at} />,
          Started: <Time value={run.started_at} />,
          Finished: <Time value={run.finished_at} />,
          Duration: <Elapsed from={run.started_at} to={run.finished_at} />,
          Retried: run.retries > 0 && counted(run.retries, "time"),
        }}
      />
    </Panel>
  );
}
