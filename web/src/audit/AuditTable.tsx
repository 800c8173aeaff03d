import { Text } from "@mantine/core";
import { ScrollText } from "lucide-react";
import { answer, api, type Schemas } from "../api/client";
import { usePaged } from "../api/queries";
import type { paths as Routes } from "../api/schema";
import { type Column, PagedTable } from "../components/DataTable";
import { EmptyState } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { inputsInWords } from "../inputs/words";
import { paths } from "../lib/paths";
import { sentenceCase } from "../lib/words";
import { jsonOf } from "../variables/draft";
import { parseExactly } from "../variables/exact";

type Entry = Schemas["AuditView"];
export type AuditFilter = NonNullable<Routes["/api/v1/audit"]["get"]["parameters"]["query"]>;

const CHANGES_AT_A_GLANCE = 3;

export function AuditTable({ filter }: { filter: AuditFilter }) {
  const paged = usePaged(["audit", filter], async (paging, signal) =>
    parseExactly<{ items: Entry[] }>(
      await answer(
        api.GET("/api/v1/audit", { params: { query: { ...filter, ...paging } }, parseAs: "text", signal }),
      ),
    ),
  );
  const columns: (Column<Entry> | false)[] = [
    { title: "When", width: 190, cell: ({ at }) => <Time value={at} /> },
    { title: "Who", cell: ({ actor }) => actor },
    {
      title: "What",
      cell: ({ subject, action }) => `${subject === "grant" ? "Access" : sentenceCase(subject)} ${action}`,
    },
    !filter.trigger_id && { title: "Name", cell: (entry) => <Name entry={entry} /> },
    {
      title: "Changes",
      width: "38%",
      cell: ({ action, changes }) =>
        action === "input dismissed" ? dismissedIn(changes) : <Changes changes={changes} />,
    },
  ];
  return (
    <PagedTable
      label="Audit log"
      paged={paged}
      columns={columns.filter((column) => column !== false)}
      rowKey={({ id }) => id}
      empty={<EmptyState title="No changes to show" icon={ScrollText} />}
    />
  );
}

function Name({ entry: { subject, name, pipeline, trigger_id } }: { entry: Entry }) {
  if (subject === "run")
    return <TextLink to={paths.run(Number(name))}>{`Run ${name} of ${pipeline}`}</TextLink>;
  if (subject === "backfill")
    return <TextLink to={paths.backfill(Number(name))}>{`Backfill ${name} of ${pipeline}`}</TextLink>;
  if (subject === "state" && pipeline)
    return (
      <TextLink
        to={`${paths.pipelineState(pipeline)}?${new URLSearchParams({ key: name })}`}
      >{`${name} of ${pipeline}`}</TextLink>
    );
  if (pipeline && trigger_id)
    return <TextLink to={paths.trigger(pipeline, trigger_id)}>{`${pipeline}/${name}`}</TextLink>;
  return pipeline ? `${name} on ${pipeline}` : name;
}

function dismissedIn(changes: Entry["changes"]): string {
  if (changes.files) return (changes.files.old as string[]).join(", ");
  return inputsInWords(
    Object.fromEntries(Object.entries(changes).map(([kind, { old }]) => [kind, Number(old)])),
  );
}

function Changes({ changes }: { changes: Entry["changes"] }) {
  const shown = (value: unknown) => (value == null ? "none" : jsonOf(value));
  const lines = Object.entries(changes).map(([key, change]) => (
    <Text key={key} ff="monospace" size="xs" style={{ overflowWrap: "anywhere" }}>
      {key}: {change.old != null && `${shown(change.old)} → `}
      {shown(change.new)}
    </Text>
  ));
  if (lines.length <= CHANGES_AT_A_GLANCE) return lines;
  return (
    <details>
      <summary style={{ cursor: "pointer" }}>{lines.length} keys</summary>
      {lines}
    </details>
  );
}
