import { TagsInput, Text } from "@mantine/core";
import { answer, api, type Schemas } from "../api/client";
import { useAction } from "../api/queries";
import { useViewer } from "../api/viewer";
import { Facts } from "../components/Facts";
import { Time } from "../components/Time";
import { Section } from "../forms/layout";
import type { User } from "./queries";

export function SignIn({ signIn }: { signIn: Schemas["SignInView"] }) {
  const { issuer, subject, signed_in_at, valid_until, admin } = signIn;
  return (
    <Section title="Single sign-on" description="Logins and tokens work until the next sign-in is due.">
      <Facts
        facts={{
          Provider: issuer,
          Subject: subject,
          "Last sign-in": <Time value={signed_in_at} seconds={false} />,
          "Next due": valid_until ? (
            <Time value={valid_until} seconds={false} />
          ) : (
            "This is no longer the provider"
          ),
          Admin: admin && "Yes, through one of oidc.admin_groups",
        }}
      />
    </Section>
  );
}

export function Membership({ user: { name, groups, oidc } }: { user: User }) {
  const mayEdit = useViewer().admin && !oidc;
  const save = useAction("The groups were not changed", (wanted: string[]) =>
    answer(api.PATCH("/api/v1/users/{name}", { params: { path: { name } }, body: { groups: wanted } })),
  );
  const description = oidc
    ? "As the provider gave them at the last sign-in."
    : "A member has the group's grants.";
  return (
    <Section title="Groups" description={description}>
      {mayEdit ? (
        <TagsInput
          aria-label="Member of"
          placeholder="A group's name, then Enter"
          splitChars={[]}
          acceptValueOnBlur={false}
          value={save.isPending ? save.variables : groups}
          onChange={(wanted) => save.mutate(wanted)}
        />
      ) : (
        <Text c={groups.length ? undefined : "dimmed"} style={{ overflowWrap: "anywhere" }}>
          {groups.join(", ") || "None."}
        </Text>
      )}
    </Section>
  );
}
