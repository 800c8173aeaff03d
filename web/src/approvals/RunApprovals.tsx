import { Stack } from "@mantine/core";
import { answer, api, type Schemas } from "../api/client";
import { usePaged } from "../api/queries";
import { Pager } from "../components/DataTable";
import { ApprovalCard, keyOf } from "./ApprovalCard";

/** What a run's approval blocks have asked, and the answers. */
export function RunApprovals({ run }: { run: Schemas["RunDetail"] }) {
  return run.blocks.some(({ kind }) => kind === "approval") && <Asked run_id={run.id} />;
}

function Asked({ run_id }: { run_id: number }) {
  const paged = usePaged(
    ["approvals of run", run_id],
    (query, signal) =>
      answer(api.GET("/api/v1/runs/{run_id}/approvals", { params: { path: { run_id }, query }, signal })),
    { limit: 5 },
  );
  const approvals = paged.query.data?.items ?? [];
  return (
    approvals.length > 0 && (
      <Stack gap="sm" mb="md">
        {approvals.map((each) => (
          <ApprovalCard key={keyOf(each)} approval={each} title={`Approval: ${each.block}`} />
        ))}
        <Pager paged={paged} />
      </Stack>
    )
  );
}
