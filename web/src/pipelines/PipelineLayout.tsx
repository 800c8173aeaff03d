import { Button, Code } from "@mantine/core";
import { History } from "lucide-react";
import { Outlet, useMatch, useNavigate, useParams } from "react-router";
import { useDenial } from "../api/viewer";
import { Guarded } from "../components/Guarded";
import { LinkTabs } from "../components/LinkTabs";
import { PageHeader } from "../components/PageHeader";
import { TagChip } from "../components/TagChip";
import { paths } from "../lib/paths";
import { usePipeline } from "./queries";
import { RunNow } from "./RunNow";

export function Component() {
  const { pipeline: name = "" } = useParams();
  const onTriggers = useMatch("/pipelines/:pipeline/triggers") !== null;
  const onState = useMatch("/pipelines/:pipeline/state") !== null;
  const navigate = useNavigate();
  const denial = useDenial()("CAN_MANAGE_RUN", name);
  // The triggers of a pipeline that is gone are still shown, so only the overview depends on this.
  const pipeline = usePipeline(name).data;
  const actions = pipeline && (
    <>
      <Guarded denial={denial}>
        <Button
          variant="default"
          leftSection={<History size={14} />}
          onClick={() => navigate(`/backfills/new?${new URLSearchParams({ pipeline: name })}`)}
        >
          Backfill
        </Button>
      </Guarded>
      <RunNow key={name} pipeline={pipeline} denial={denial} />
    </>
  );
  return (
    <>
      <PageHeader
        title={name}
        crumbs={[{ label: "Pipelines", to: "/pipelines" }]}
        badges={
          <>
            {pipeline?.defined_in && <Code>{pipeline.defined_in}</Code>}
            {pipeline?.tags.map((tag) => (
              <TagChip key={tag} tag={tag} />
            ))}
          </>
        }
        description={pipeline?.description}
        actions={actions}
      />
      <LinkTabs
        label="Pipeline"
        tabs={[
          { label: "Overview", to: paths.pipeline(name), current: !onTriggers && !onState },
          { label: "Triggers", to: paths.pipelineTriggers(name), current: onTriggers },
          { label: "State", to: paths.pipelineState(name), current: onState },
        ]}
      />
      <Outlet />
    </>
  );
}
