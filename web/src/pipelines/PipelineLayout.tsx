import { Outlet, useMatch, useParams } from "react-router";
import { LinkTabs } from "../components/LinkTabs";
import { PageHeader } from "../components/PageHeader";
import { paths } from "../lib/paths";

export function Component() {
  const { pipeline = "" } = useParams();
  const onTriggers = useMatch("/pipelines/:pipeline/triggers") !== null;
  return (
    <>
      <PageHeader title={pipeline} crumbs={[{ label: "Pipelines", to: "/pipelines" }]} />
      <LinkTabs
        label="Pipeline"
        tabs={[
          { label: "Overview", to: paths.pipeline(pipeline), current: !onTriggers },
          { label: "Triggers", to: paths.pipelineTriggers(pipeline), current: onTriggers },
        ]}
      />
      <Outlet />
    </>
  );
}
