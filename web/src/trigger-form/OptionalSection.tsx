import { Button } from "@mantine/core";
import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { flushSync } from "react-dom";
import { Section } from "../forms/layout";
import { BLANK, type Field } from "./draft";
import { changedFields } from "./entry";
import type { Form } from "./useForm";

interface Props {
  title: string;
  description: string;
  form: Form;
  fields: Field[];
  children: ReactNode;
}

/** It is folded until it is asked for, or one of its fields is set or at fault. Then it stays open. */
export function OptionalSection({ title, description, form, fields, children }: Props) {
  const [isOpen, setOpen] = useState(false);
  const changed = isOpen ? [] : changedFields(BLANK, form.draft);
  if (!isOpen && fields.some((field) => changed.includes(field) || form.faults[field])) setOpen(true);
  const opener = (
    <Button
      variant="default"
      flex="none"
      aria-label={`Set up ${title.toLowerCase()}`}
      leftSection={<Plus size={13} />}
      onClick={({ currentTarget }) => {
        const section = currentTarget.closest("section");
        flushSync(() => setOpen(true));
        section?.querySelector("input")?.focus();
      }}
    >
      Set up
    </Button>
  );
  return (
    <Section title={title} description={description} action={!isOpen && opener}>
      {isOpen && children}
    </Section>
  );
}
