import { Checkbox, Group } from "@mantine/core";
import { answer, api } from "../api/client";
import { useAction } from "../api/queries";
import { useDenial, useViewer } from "../api/viewer";
import { Guarded } from "../components/Guarded";
import { Section } from "../forms/layout";
import { GrantTable, NewGrant } from "./Grants";
import type { User } from "./queries";

const GRANT = "/api/v1/users/{name}/grants/{pipeline}";

export function Access({ user }: { user: User }) {
  const { name } = user;
  const denial = useDenial()("admin");
  const isSelf = useViewer().name === name;
  const setAdmin = useAction("Nothing was changed", (admin: boolean) =>
    answer(api.PATCH("/api/v1/users/{name}", { params: { path: { name } }, body: { admin } })),
  );
  return (
    <Section title="Access">
      <Group>
        <Guarded denial={denial ?? (isSelf ? "Another admin must change this" : undefined)}>
          <Checkbox
            size="xs"
            label="Admin: may do everything"
            checked={setAdmin.isPending ? setAdmin.variables : user.admin}
            onChange={(event) => setAdmin.mutate(event.target.checked)}
          />
        </Guarded>
      </Group>
      <GrantTable
        label="Grants"
        grants={user.grants}
        remove={(pipeline) => answer(api.DELETE(GRANT, { params: { path: { name, pipeline } } }))}
      />
      {!denial && (
        <NewGrant
          save={(pipeline, level) =>
            answer(api.PUT(GRANT, { params: { path: { name, pipeline } }, body: { level } }))
          }
        />
      )}
    </Section>
  );
}
