import { Autocomplete, Box } from "@mantine/core";
import { useState } from "react";
import { answer, api, type Schemas } from "../api/client";
import { usePaged } from "../api/queries";
import { Pager } from "../components/DataTable";
import { Loaded } from "../components/states";
import { Panel, Section } from "../forms/layout";
import { counted } from "../lib/words";
import { GrantTable, NewGrant } from "./Grants";

const GRANT = "/api/v1/groups/grants/{pipeline}";
const MEMBERS_NAMED = 10;

const place = (group: string, pipeline: string) => ({ path: { pipeline }, query: { group } });

export function Groups() {
  const [typed, setTyped] = useState("");
  const paged = usePaged(
    ["groups"],
    (query, signal) => answer(api.GET("/api/v1/groups", { params: { query }, signal })),
    { limit: 20 },
  );
  return (
    <Box mt="lg">
      <Section
        title="Groups"
        description="Members come from the OIDC provider, or are set on a local user's page."
      >
        <NewGrant
          disabled={!typed.trim()}
          save={(pipeline, level) =>
            answer(api.PUT(GRANT, { params: place(typed.trim(), pipeline), body: { level } }))
          }
        >
          <Autocomplete
            size="xs"
            aria-label="Group"
            placeholder="Group"
            data={paged.query.data?.items.map(({ name }) => name)}
            value={typed}
            onChange={setTyped}
          />
        </NewGrant>
        <Loaded query={paged.query}>
          {({ items }) => items.map((each) => <OneGroup key={each.name} group={each} />)}
        </Loaded>
        <Pager paged={paged} />
      </Section>
    </Box>
  );
}

function OneGroup({ group: { name, admin, members, grants } }: { group: Schemas["GroupView"] }) {
  const named = members.slice(0, MEMBERS_NAMED).join(", ") + (members.length > MEMBERS_NAMED ? ", …" : "");
  const description = [
    counted(members.length, "member"),
    named,
    admin && "The provider's users in it are admins",
  ];
  return (
    <Panel title={name} description={description.filter(Boolean).join(" · ")}>
      {grants.length > 0 && (
        <GrantTable
          label={`Grants of ${name}`}
          grants={grants}
          remove={(pipeline) => answer(api.DELETE(GRANT, { params: place(name, pipeline) }))}
        />
      )}
    </Panel>
  );
}
