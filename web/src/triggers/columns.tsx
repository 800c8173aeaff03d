import { ActionIcon, Group, Switch, Text, Tooltip } from "@mantine/core";
import { ArrowUpRight, Info, ScrollText, Trash2 } from "lucide-react";
import { Link } from "react-router";
import { useDenial } from "../api/viewer";
import type { Column } from "../components/DataTable";
import { Guarded } from "../components/Guarded";
import { statusLook } from "../components/StatusBadge";
import { TagChip } from "../components/TagChip";
import { paths } from "../lib/paths";
import { clockIn, formatRelative, formatTime } from "../lib/time";
import { grouped } from "../lib/words";
import { RunOnce, useEditDenial, useSwitch } from "./actions";
import { TriggerStatus } from "./TriggerStatus";
import { type Trigger, typeName } from "./trigger";
import classes from "./triggers.module.css";

const MOST_TAGS = 2;

/** Cells are plain elements where they can be: the library's take several times as long to draw. */
export function triggerColumns(
  zone: string,
  showPipeline: boolean,
  askToDelete: (trigger: Trigger) => void,
): Column<Trigger>[] {
  return [
    { title: "Active", width: 56, cell: (trigger) => <ActiveSwitch trigger={trigger} /> },
    { title: "Logs", width: 42, cell: (trigger) => <LogsLink trigger={trigger} /> },
    { title: "Name", cell: (trigger) => <Name trigger={trigger} showPipeline={showPipeline} /> },
    { title: "Type", width: 102, cell: ({ type }) => typeName(type) },
    {
      title: "Frequency",
      width: "11%",
      cell: ({ frequency, summary }) => (
        <div className={classes.frequency} title={[frequency, summary].filter(Boolean).join("\n")}>
          {frequency ?? "–"}
        </div>
      ),
    },
    { title: "Status", width: 122, cell: (trigger) => <TriggerStatus trigger={trigger} /> },
    {
      title: "Next",
      width: 96,
      header: (
        <Explained title="Next" text={`The next scheduled time, in ${zone}. Hover over one for more.`} />
      ),
      cell: (trigger) => <Next trigger={trigger} zone={zone} />,
    },
    { title: "Runs", width: 74, align: "right", cell: (trigger) => <Runs trigger={trigger} /> },
    { title: "Tags", width: "11%", cell: ({ tags }) => <Tags tags={tags} /> },
    {
      title: "Created",
      width: 92,
      header: <Explained title="Created" text={`When the trigger was created, in ${zone}.`} />,
      cell: ({ created_at }) => (
        <div className={classes.aside}>
          <ShortTime value={created_at} zone={zone} />
        </div>
      ),
    },
    {
      title: "Actions",
      width: 122,
      cell: (trigger) => <Actions trigger={trigger} askToDelete={askToDelete} />,
    },
  ];
}

function Explained({ title, text }: { title: string; text: string }) {
  return (
    <Group gap={2} wrap="nowrap">
      {title}
      <Tooltip label={text}>
        <ActionIcon size={18} aria-label={`About ${title}`}>
          <Info size={12} />
        </ActionIcon>
      </Tooltip>
    </Group>
  );
}

function ActiveSwitch({ trigger }: { trigger: Trigger }) {
  const denial = useDenial();
  const turn = useSwitch(trigger);
  return (
    <Guarded denial={denial("CAN_MANAGE", trigger.pipeline)}>
      <Switch
        size="xs"
        withThumbIndicator={false}
        aria-label={`${trigger.name} is active`}
        checked={turn.isPending ? turn.variables : trigger.status === "active"}
        onChange={(event) => turn.mutate(event.target.checked)}
      />
    </Guarded>
  );
}

function LogsLink({ trigger }: { trigger: Trigger }) {
  const to = `${paths.trigger(trigger.pipeline, trigger.id)}?tab=logs`;
  return (
    <Link to={to} className={classes.icon} aria-label={`Logs of ${trigger.name}`} title="Logs">
      <ScrollText size={15} />
    </Link>
  );
}

function Name({ trigger, showPipeline }: { trigger: Trigger; showPipeline: boolean }) {
  return (
    <>
      <div className={classes.inLine}>
        <Link to={paths.trigger(trigger.pipeline, trigger.id)} className={classes.name} title={trigger.name}>
          {trigger.name}
        </Link>
        {trigger.in_code && (
          <ArrowUpRight size={14} color="var(--accent)" role="img" aria-label="Defined in code">
            <title>Defined in code</title>
          </ArrowUpRight>
        )}
      </div>
      {showPipeline && (
        <Link to={paths.pipelineTriggers(trigger.pipeline)} className={classes.pipeline}>
          {trigger.pipeline}
        </Link>
      )}
    </>
  );
}

function ShortTime({ value, zone, note = "" }: { value: string; zone: string; note?: string }) {
  const { date, time } = clockIn(zone, value);
  return (
    <time
      className={classes.moment}
      dateTime={value}
      title={`${formatTime(value, zone)}, ${formatRelative(value, Date.now())}${note}`}
    >
      {date} <br />
      {time.slice(0, 5)}
    </time>
  );
}

function Next({ trigger: { next_at, starts_at, waiting_for }, zone }: { trigger: Trigger; zone: string }) {
  if (!next_at) {
    return (
      <Text c="dimmed" size="xs" lineClamp={2} className={classes.wrapped} title={waiting_for ?? undefined}>
        {waiting_for ?? "–"}
      </Text>
    );
  }
  const note = starts_at && starts_at !== next_at ? `. Its run starts at ${formatTime(starts_at, zone)}` : "";
  return <ShortTime value={next_at} zone={zone} note={note} />;
}

function Runs({ trigger }: { trigger: Trigger }) {
  const last = trigger.last_run_status && statusLook(trigger.last_run_status);
  return (
    <div className={classes.inLine} data-at-end>
      {grouped(trigger.run_count)}
      {last ? (
        <last.Icon
          size={13}
          data-tone={last.tone}
          color="var(--tone)"
          role="img"
          aria-label={`Last run: ${last.word}`}
        >
          <title>Last run: {last.word}</title>
        </last.Icon>
      ) : (
        <span style={{ width: 13 }} />
      )}
    </div>
  );
}

function Tags({ tags }: { tags: string[] }) {
  const rest = tags.slice(MOST_TAGS);
  return (
    <div className={classes.inLine} data-wraps>
      {tags.slice(0, MOST_TAGS).map((tag) => (
        <TagChip key={tag} tag={tag} />
      ))}
      {rest.length > 0 && (
        <Text span size="xs" c="dimmed" title={rest.join(", ")}>
          +{rest.length}
        </Text>
      )}
    </div>
  );
}

function Actions({ trigger, askToDelete }: { trigger: Trigger; askToDelete: (trigger: Trigger) => void }) {
  const denial = useEditDenial(trigger);
  return (
    <div className={classes.inLine}>
      <RunOnce trigger={trigger} size="compact-xs" />
      <Guarded denial={denial}>
        <button
          type="button"
          className={classes.icon}
          aria-label={`Delete ${trigger.name}`}
          onClick={() => askToDelete(trigger)}
        >
          <Trash2 size={14} />
        </button>
      </Guarded>
    </div>
  );
}
