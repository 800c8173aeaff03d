import { Button, Group } from "@mantine/core";
import { Notice } from "../components/Notice";
import { OfferedYaml } from "../components/OfferedYaml";
import { jsonOf } from "../variables/draft";
import type { Entry } from "./draft";
import { Overtaken, type Trigger } from "./saving";

interface Props {
  error: Error;
  /** The definition that the draft started from. */
  base: Entry;
  adopt: (theirs: Trigger, keepMine: boolean) => void;
}

export function SaveFailure({ error, base, adopt }: Props) {
  if (!(error instanceof Overtaken)) {
    return (
      <Notice tone="bad" title="Not saved.">
        {error.message}
        <OfferedYaml error={error} />
      </Notice>
    );
  }
  const theirs = error.theirs.definition ?? {};
  const keys = Object.keys({ ...base, ...theirs }).filter((key) => jsonOf(base[key]) !== jsonOf(theirs[key]));
  const choices = (
    <Group gap="xs">
      <Button variant="default" onClick={() => adopt(error.theirs, true)}>
        Put my changes on top
      </Button>
      <Button variant="default" onClick={() => adopt(error.theirs, false)}>
        Discard my changes
      </Button>
    </Group>
  );
  return (
    <Notice tone="warn" title="Not saved." action={choices}>
      Someone changed {keys.join(", ")} while you were editing. Your draft is still here.
    </Notice>
  );
}
