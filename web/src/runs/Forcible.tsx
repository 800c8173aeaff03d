import { Button } from "@mantine/core";
import { hasCode } from "../api/client";
import { Notice } from "../components/Notice";
import { Refusal } from "../forms/refusal";

/** Of the conflicts, those that force overrides end by naming the command's option. */
const FORCE_OPTION = / \(--force\)$/;

export function withoutOption(reason: string): string {
  return reason.replace(FORCE_OPTION, ".");
}

export function isForcible(reason: string | null): boolean {
  return FORCE_OPTION.test(reason ?? "");
}

interface Props {
  error: Error | null;
  title: string;
  label: string;
  shownAt?: string[];
  force: () => void;
}

/** A refusal, with a button to go ahead all the same where that is possible. */
export function Forcible({ error, title, label, shownAt, force }: Props) {
  if (!error || !hasCode(error, 409) || !isForcible(error.message))
    return <Refusal error={error} shownAt={shownAt} />;
  return (
    <Notice
      tone="warn"
      title={title}
      action={
        <Button color="red" size="compact-sm" flex="none" onClick={force}>
          {label}
        </Button>
      }
    >
      {withoutOption(error.message)}
    </Notice>
  );
}
