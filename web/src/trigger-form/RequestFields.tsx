import { NativeSelect, NumberInput, SimpleGrid, TagsInput, TextInput } from "@mantine/core";
import { HINT_BELOW, Section } from "../forms/layout";
import { SIGNERS } from "../triggers/trigger";
import type { Form } from "./useForm";

const SCHEMES = [
  { value: "", label: "None: the token is enough" },
  ...Object.entries(SIGNERS).map(([value, label]) => ({ value, label })),
];
const ON_LIMIT = [
  { value: "wait", label: "Wait" },
  { value: "skip", label: "Are skipped" },
];

/** What a request must carry, and how many of its runs go at once. */
export function RequestFields({ form }: { form: Form }) {
  const { kind, scheme, keyName } = form.draft;
  return (
    <Section title="Requests">
      {kind === "api" && (
        <SimpleGrid cols={{ base: 1, sm: 2 }}>
          <NativeSelect label="Signature" data={SCHEMES} {...form.text("scheme")} />
          {scheme && scheme !== "github" && (
            <NumberInput
              label="Oldest signature, in seconds"
              placeholder="300"
              {...form.amount("toleranceSeconds")}
            />
          )}
        </SimpleGrid>
      )}
      {kind === "api" && scheme && (
        <TagsInput
          label="Environment variables with the secret"
          placeholder="TOCSIN_WEBHOOK_NAME"
          description="Their names, never the secret itself. Give two while you replace one."
          {...HINT_BELOW}
          {...form.list("secretNames")}
        />
      )}
      <SimpleGrid cols={{ base: 1, sm: 3 }}>
        <TextInput
          label="Limit runs for each"
          placeholder="No limit"
          description="A run variable, such as customer."
          {...HINT_BELOW}
          {...form.text("keyName")}
        />
        {keyName.trim() && (
          <>
            <NumberInput
              label="Runs at once for each"
              placeholder="1"
              allowDecimal={false}
              {...form.amount("keyLimit")}
            />
            <NativeSelect label="Further runs" data={ON_LIMIT} {...form.text("onKeyLimit")} />
          </>
        )}
      </SimpleGrid>
    </Section>
  );
}
