import { Checkbox, Stack } from "@mantine/core";
import { UserCheck } from "lucide-react";
import { useSearchParams } from "react-router";
import { answer, api } from "../api/client";
import { usePaged } from "../api/queries";
import { Pager } from "../components/DataTable";
import { PageHeader } from "../components/PageHeader";
import { EmptyState, Loaded } from "../components/states";
import { TextLink } from "../components/TextLink";
import { paths } from "../lib/paths";
import { formatTime } from "../lib/time";
import { ApprovalCard, keyOf } from "./ApprovalCard";

export function Component() {
  const [search, setSearch] = useSearchParams();
  const mine = search.has("mine");
  const paged = usePaged(["approvals", mine], (paging, signal) =>
    answer(api.GET("/api/v1/approvals", { params: { query: { ...paging, mine } }, signal })),
  );
  const filter = (
    <Checkbox
      size="xs"
      label="Only those that I may decide"
      checked={mine}
      onChange={() => setSearch(mine ? {} : { mine: "1" }, { replace: true })}
    />
  );
  return (
    <>
      <PageHeader title="Approvals" description="Runs that wait for a person." actions={filter} />
      <Loaded query={paged.query}>
        {({ items }) => (
          <Stack gap="md">
            {items.map((each) => (
              <ApprovalCard
                key={keyOf(each)}
                approval={each}
                title={`${each.pipeline}, run ${each.run_id}: ${each.block}`}
                facts={{
                  Run: <TextLink to={paths.run(each.run_id)}>Run {each.run_id}</TextLink>,
                  For: formatTime(each.execution_date, each.zone, false),
                }}
              />
            ))}
            {items.length === 0 && (
              <EmptyState title={mine ? "Nothing waits for you" : "Nothing waits"} icon={UserCheck}>
                A block with the key approval is listed here until someone decides it.
              </EmptyState>
            )}
          </Stack>
        )}
      </Loaded>
      <Pager paged={paged} />
    </>
  );
}
