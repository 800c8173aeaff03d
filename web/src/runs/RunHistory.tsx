import { Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Schemas } from "../api/client";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { Panel } from "../forms/layout";
import { type Counts, inputsInWords } from "../inputs/words";
import { paths } from "../lib/paths";
import type { RunDetail } from "./queries";

type Done = Schemas["ActionView"];

/** Who did what to a run. */
export function RunHistory({ run }: { run: RunDetail }) {
  if (run.actions.length === 0) return null;
  return (
    <Panel title="History">
      <Stack component="ol" gap={6} m={0} p={0} style={{ listStyle: "none", overflowWrap: "anywhere" }}>
        {run.actions.map((done) => (
          <li key={`${done.at} ${done.action} ${done.details.block}`}>
            <b>{done.actor}</b> {inWords(done)}
            {Boolean(done.details.note) && (
              <Text style={{ whiteSpace: "pre-wrap" }}>“{String(done.details.note)}”</Text>
            )}
            <Text size="xs" c="dimmed">
              <Time value={done.at} />
            </Text>
          </li>
        ))}
      </Stack>
    </Panel>
  );
}

function inWords({ action, backfill_id, details }: Done): ReactNode {
  const link = (to: string, text: string) => (
    <TextLink to={to} underline="always">
      {text}
    </TextLink>
  );
  const run = (id: unknown) => link(paths.run(Number(id)), `run ${id}`);
  const listed = (names: unknown) => (names as string[]).join(", ");
  if (backfill_id)
    return (
      <>
        {action} {link(paths.backfill(backfill_id), `backfill ${backfill_id}`)}
      </>
    );
  if (details.again_of) {
    const changed = details.changed_variables ? `, changing ${listed(details.changed_variables)}` : "";
    return (
      <>
        started it as a repeat of {run(details.again_of)}
        {changed}
      </>
    );
  }
  if (details.new_run) return <>ran it again as {run(details.new_run)}</>;
  if (details.replay) return `started it to replay ${details.replay}`;
  if (action === "input dismissed") {
    return `dismissed ${details.files ? listed(details.files) : inputsInWords(details as Counts)}`;
  }
  if (action === "marked") return `marked ${details.block} as ${details.status}`;
  if (details.block) return `${action} ${details.block}`;
  const scope = details.from_block
    ? ` from ${details.from_block} on`
    : details.blocks === "all"
      ? ", all blocks"
      : "";
  return `${action} it${scope}${details.force ? ", by force" : ""}`;
}
