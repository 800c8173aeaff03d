import { KeyRound } from "lucide-react";
import { useViewer } from "../api/viewer";
import { PageHeader } from "../components/PageHeader";
import { EmptyState, Loaded } from "../components/states";
import { TextLink } from "../components/TextLink";
import { useUser } from "./queries";
import { UserSections } from "./UserSections";

export function Component() {
  const { name } = useViewer();
  return (
    <>
      <PageHeader title="Account" description={`Logged in as ${name}`} />
      {name === "admin" ? (
        <EmptyState
          title="The built-in admin has no password"
          icon={KeyRound}
          action={<TextLink to="/users">Add a user</TextLink>}
        >
          Its one token is in the file admin-token in the project's state folder, or in TOCSIN_ADMIN_TOKEN.
        </EmptyState>
      ) : (
        <OwnSections name={name} />
      )}
    </>
  );
}

function OwnSections({ name }: { name: string }) {
  return <Loaded query={useUser(name)}>{(user) => <UserSections user={user} />}</Loaded>;
}
