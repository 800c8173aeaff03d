import { Tooltip } from "@mantine/core";
import { cloneElement, type ReactElement } from "react";

interface Props {
  /** Why the control may not be used, as `useDenial` gives it. */
  denial: string | undefined;
  /** A tooltip for when it may. */
  hint?: string;
  children: ReactElement<{ disabled?: boolean }>;
}

/** Disables a control, with the reason on hover. */
export function Guarded({ denial, hint, children }: Props) {
  if (!denial) return hint ? <Tooltip label={hint}>{children}</Tooltip> : children;
  // A disabled control has no pointer events of its own.
  return (
    <Tooltip label={denial}>
      <span style={{ display: "inline-grid" }}>{cloneElement(children, { disabled: true })}</span>
    </Tooltip>
  );
}
