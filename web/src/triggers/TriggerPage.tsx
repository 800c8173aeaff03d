import { Stack, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Navigate, useLocation, useParams, useSearchParams } from "react-router";
import { answer, api } from "../api/client";
import { AuditTable } from "../audit/AuditTable";
import { LinkTabs } from "../components/LinkTabs";
import { Notice } from "../components/Notice";
import { PageHeader } from "../components/PageHeader";
import { StatusBadge } from "../components/StatusBadge";
import { Loaded } from "../components/states";
import { OwedInputs, PendingInputs } from "../inputs/TriggerInputs";
import { inputsInWords } from "../inputs/words";
import { paths } from "../lib/paths";
import { counted, sentenceCase } from "../lib/words";
import { RunsTable } from "../runs/RunsTable";
import { parseExactly } from "../variables/exact";
import { ApiAddress } from "./ApiAddress";
import { addressOf } from "./actions";
import { Decisions } from "./Decisions";
import { PauseNotice } from "./Pause";
import { TriggerActions } from "./TriggerActions";
import { TriggerLogs } from "./TriggerLogs";
import { TriggerSettings } from "./TriggerSettings";
import { FLAG_MEANINGS, matchersOf, type Trigger } from "./trigger";
import classes from "./triggers.module.css";
import { Why } from "./Why";

const TABS = ["runs", "pending", "decisions", "logs", "changes"] as const;

export function Component() {
  const { pipeline, id } = useParams();
  const { search } = useLocation();
  const query = useQuery({
    queryKey: ["trigger page", id],
    queryFn: async ({ signal }) =>
      parseExactly<Trigger>(
        await answer(
          api.GET("/api/v1/triggers/{trigger_id}", {
            ...addressOf({ id: Number(id) }),
            parseAs: "text",
            signal,
          }),
        ),
      ),
  });
  return (
    <>
      {query.error && !query.data && <PageHeader title={`Trigger ${id}`} />}
      <Loaded query={query}>
        {(trigger) =>
          trigger.pipeline === pipeline ? (
            <TriggerPage key={trigger.id} trigger={trigger} />
          ) : (
            <Navigate replace to={paths.trigger(trigger.pipeline, trigger.id) + search} />
          )
        }
      </Loaded>
    </>
  );
}

function TriggerPage({ trigger }: { trigger: Trigger }) {
  const asked = useSearchParams()[0].get("tab");
  const tabs = TABS.filter((each) => each !== "pending" || takesInput(trigger));
  const tab = tabs.find((each) => each === asked) ?? "runs";
  return (
    <>
      <PageHeader
        title={trigger.name}
        crumbs={[
          { label: "Pipelines", to: "/pipelines" },
          { label: trigger.pipeline, to: paths.pipeline(trigger.pipeline) },
          { label: "Triggers", to: paths.pipelineTriggers(trigger.pipeline) },
        ]}
        badges={<StatusBadge status={trigger.status} />}
        description={trigger.description}
        actions={<TriggerActions trigger={trigger} />}
      />
      <div className={classes.page}>
        <Stack gap="xs">
          <Obstacles trigger={trigger} />
          {inputsInWords(trigger.owed) && <OwedInputs trigger={trigger} />}
          <Why trigger={trigger} />
          {trigger.type === "api" && <Endpoint trigger={trigger} />}
          <div>
            <LinkTabs
              label="Trigger"
              tabs={tabs.map((each) => ({
                label: sentenceCase(each),
                to: `?tab=${each}`,
                current: each === tab,
              }))}
            />
            {tab === "runs" && <RunsTable filter={{ trigger_id: trigger.id }} />}
            {tab === "pending" && <PendingInputs trigger={trigger} />}
            {tab === "decisions" && <Decisions trigger={trigger} />}
            {tab === "logs" && <TriggerLogs trigger={trigger} />}
            {tab === "changes" && <AuditTable filter={{ trigger_id: trigger.id }} />}
          </div>
        </Stack>
        <TriggerSettings trigger={trigger} />
      </div>
    </>
  );
}

function takesInput({ type, definition }: Trigger): boolean {
  return type === "schedule" ? Boolean(definition?.when ?? definition?.only_if) : type !== "api";
}

/** Whatever keeps it from firing just now. */
function Obstacles({ trigger }: { trigger: Trigger }) {
  return (
    <>
      {trigger.error && (
        <Notice tone="bad" title="Error:">
          {trigger.error}
        </Notice>
      )}
      {trigger.flag && (
        <Notice tone="warn" title={`${sentenceCase(trigger.flag)}.`}>
          {FLAG_MEANINGS[trigger.flag]}
        </Notice>
      )}
      {trigger.pause && <PauseNotice trigger={trigger} pause={trigger.pause} />}
      {trigger.status === "inactive" && !trigger.pause && !trigger.flag && trigger.definition && (
        <Notice tone="quiet" title="Disabled.">
          Only Run@once starts a run.
        </Notice>
      )}
      {trigger.type === "event" && (
        <Notice tone="warn" title="Legacy event trigger.">
          {matchersOf(trigger).length
            ? "An event that is sent to /api/events and fits one of its matchers fires it."
            : "It has no event matchers, so no event fires it."}
        </Notice>
      )}
      {trigger.failures_in_a_row > 0 && (
        <Notice tone="warn" title={`${counted(trigger.failures_in_a_row, "failure")} in a row.`}>
          It waits longer before each new run.
        </Notice>
      )}
    </>
  );
}

function Endpoint({ trigger }: { trigger: Trigger }) {
  return (
    <Stack component="section" aria-label="Endpoint" className={classes.panel} gap="xs">
      <Title order={2}>Endpoint</Title>
      {trigger.url ? (
        <ApiAddress url={trigger.url} isSigned={Boolean(trigger.definition?.signature)} />
      ) : (
        `The URL holds the trigger's token, so seeing it takes CAN_MANAGE on ${trigger.pipeline}.`
      )}
    </Stack>
  );
}
