import { Box } from "@mantine/core";
import { Access } from "./Access";
import { Password } from "./Password";
import type { User } from "./queries";
import { Tokens } from "./Tokens";

export function UserSections({ user }: { user: User }) {
  return (
    <Box maw={820}>
      <Access user={user} />
      <Tokens name={user.name} />
      {user.kind === "user" && <Password name={user.name} />}
    </Box>
  );
}
