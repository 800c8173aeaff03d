import { Fragment, type ReactNode } from "react";
import classes from "./components.module.css";

/** Names beside their values. Those that are null, undefined or false are left out. */
export function Facts({ facts, inRow }: { facts: Record<string, ReactNode>; inRow?: boolean }) {
  return (
    <dl className={classes.facts} data-in-row={inRow}>
      {Object.entries(facts)
        .filter(([, value]) => value != null && value !== false)
        .map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}
