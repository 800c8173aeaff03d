import { Box } from "@mantine/core";
import { Access } from "./Access";
import { Membership, SignIn } from "./Membership";
import { Password } from "./Password";
import type { User } from "./queries";
import { Tokens } from "./Tokens";

export function UserSections({ user }: { user: User }) {
  return (
    <Box maw={820}>
      {user.oidc && <SignIn signIn={user.oidc} />}
      <Access user={user} />
      <Membership user={user} />
      <Tokens name={user.name} />
      {user.kind === "user" && !user.oidc && <Password name={user.name} />}
    </Box>
  );
}
