import { Group, type InputWrapperProps, Stack, Text, Title } from "@mantine/core";
import { type ReactNode, useId } from "react";
import classes from "./forms.module.css";

interface Props {
  title: string;
  description?: string;
  action?: ReactNode;
  children: ReactNode;
}

/** Props for an input, so that inputs side by side line up whatever their descriptions. */
export const HINT_BELOW: Pick<InputWrapperProps, "inputWrapperOrder"> = {
  inputWrapperOrder: ["label", "input", "description", "error"],
};

/** Styles for an input of code or JSON. */
export const MONOSPACE = { input: { fontFamily: "var(--mantine-font-family-monospace)", fontSize: 12 } };

/** Props for an input of a date and a time of day. */
export const TIME_INPUT = { type: "datetime-local", max: "9000-12-31T23:59" };

export function Section({
  title,
  description,
  action,
  children,
  className = classes.section,
}: Props & { className?: string }) {
  const id = useId();
  return (
    <section aria-labelledby={id} className={className}>
      <Group justify="space-between" mb={children ? "xs" : 0} wrap="nowrap">
        <div>
          <Title order={2} id={id}>
            {title}
          </Title>
          {description && (
            <Text size="xs" c="dimmed">
              {description}
            </Text>
          )}
        </div>
        {action}
      </Group>
      <Stack gap="sm">{children}</Stack>
    </section>
  );
}

/** A section in a frame. */
export function Panel(props: Props) {
  return <Section {...props} className={classes.panel} />;
}

/** Fields, with what they amount to beside them and the buttons below. */
export function FormLayout({
  children,
  aside,
  actions,
}: Record<"children" | "aside" | "actions", ReactNode>) {
  return (
    <>
      <div className={classes.columns}>
        <div>{children}</div>
        <div className={classes.aside}>{aside}</div>
      </div>
      <div className={classes.actions}>{actions}</div>
    </>
  );
}
