import { Button } from "@mantine/core";
import { Trash2 } from "lucide-react";
import { useState } from "react";
import { useNavigate, useParams } from "react-router";
import { answer, api } from "../api/client";
import { useAction } from "../api/queries";
import { useDenial, useViewer } from "../api/viewer";
import { ConfirmDialog } from "../components/ConfirmDialog";
import { Guarded } from "../components/Guarded";
import { PageHeader } from "../components/PageHeader";
import { Loaded } from "../components/states";
import { sentenceCase } from "../lib/words";
import { useUser } from "./queries";
import { UserSections } from "./UserSections";

export function Component() {
  const { name = "" } = useParams();
  const query = useUser(name);
  return (
    <>
      <PageHeader
        title={name}
        crumbs={[{ label: "Users", to: "/users" }]}
        description={query.data && sentenceCase(query.data.kind)}
        actions={query.data && <Remove name={name} canReturn={query.data.oidc !== null} />}
      />
      <Loaded query={query}>{(user) => <UserSections key={name} user={user} />}</Loaded>
    </>
  );
}

function Remove({ name, canReturn }: { name: string; canReturn: boolean }) {
  const navigate = useNavigate();
  const isSelf = useViewer().name === name;
  const denial = useDenial()("admin") ?? (isSelf ? "Another admin must remove you" : undefined);
  const [isAsking, setAsking] = useState(false);
  const remove = useAction(
    `${name} was not removed`,
    () => answer(api.DELETE("/api/v1/users/{name}", { params: { path: { name } } })),
    () => navigate("/users", { replace: true }),
  );
  return (
    <>
      <Guarded denial={denial}>
        <Button variant="default" leftSection={<Trash2 size={14} />} onClick={() => setAsking(true)}>
          Remove
        </Button>
      </Guarded>
      <ConfirmDialog
        opened={isAsking}
        title={`Remove ${name}?`}
        danger
        busy={remove.isPending}
        onConfirm={() => remove.mutate()}
        onClose={() => setAsking(false)}
      >
        Their logins and tokens stop working at once.
        {canReturn && " They can sign in again, with their groups' grants, until the provider refuses them."}
      </ConfirmDialog>
    </>
  );
}
