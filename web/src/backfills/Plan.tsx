import { Stack, Text } from "@mantine/core";
import type { Schemas } from "../api/client";
import { Notice } from "../components/Notice";
import { counted, grouped } from "../lib/words";
import classes from "./backfills.module.css";
import { SlotTime } from "./SlotTime";
import { whyOf } from "./Steps";

/** The steps that a request would run, in their order. */
export function Plan({ plan }: { plan: Schemas["PlanView"] }) {
  const { total, held_back, first_steps } = plan;
  const causes = Object.entries(plan.causes).map(([cause, count]) => `${grouped(count)} ${cause}`);
  return (
    <Stack gap={6}>
      <Text fw={500}>
        {counted(total, "step")} in {counted(Object.keys(plan.pipelines).length, "pipeline")}
        {causes.length > 0 && `: ${causes.join(", ")}`}
      </Text>
      {held_back > 0 && (
        <Notice tone="warn">
          Held back, for a slot that is wrong and not in the plan: {counted(held_back, "step")}.
        </Notice>
      )}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it. */}
      <ol aria-label="Plan" className={classes.plan} tabIndex={0}>
        {first_steps.map((step) => (
          <li key={step.number}>
            <span className={classes.number}>{step.number}</span>
            <div>
              <strong>{step.pipeline}</strong>{" "}
              <SlotTime slot={step.execution_date} zone={step.timezone} withZone />
              <Text size="xs" c="dimmed">
                {whyOf(step)}
                {step.run_id && `; retries run ${step.run_id}`}
                {step.reason && `; held back: ${step.reason}`}
              </Text>
            </div>
          </li>
        ))}
      </ol>
      {total > first_steps.length && <Text c="dimmed">and {grouped(total - first_steps.length)} more</Text>}
    </Stack>
  );
}
