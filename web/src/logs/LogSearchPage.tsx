import { Button, Checkbox, Group, Stack, Text, TextInput } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import { Search, SearchX, TextSearch } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { answer, api, type Schemas } from "../api/client";
import type { paths as Routes } from "../api/schema";
import { Notice } from "../components/Notice";
import { PageHeader } from "../components/PageHeader";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState, LoadingState } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { ChoiceFilter, FilterBar, PipelineFilter, useFilters } from "../forms/filters";
import { paths } from "../lib/paths";
import { counted } from "../lib/words";
import { DateFilter } from "../runs/DateFilter";
import { DownloadLogs } from "../runs/logs/DownloadLogs";
import { RUN_STATUSES } from "../runs/queries";
import classes from "./logs.module.css";

type Match = Schemas["LogMatch"];
type Query = Routes["/api/v1/logs"]["get"]["parameters"]["query"];

export function Component() {
  const { values, bind, clear } = useFilters("grep", "regex", "case", "pipeline", "status", "since", "until");
  const { grep, regex, case: mindsCase, ...filter } = values;
  const [round, setRound] = useState(0);
  const flag = (key: "regex" | "case") => ({
    checked: Boolean(values[key]),
    onChange: () => bind(key).onChange(values[key] ? "" : "1"),
  });
  const query = { ...filter, grep, literal: !regex, ignore_case: !mindsCase } as Query;
  return (
    <>
      <PageHeader title="Logs" />
      <SearchBox
        applied={grep ?? ""}
        apply={(text) => {
          bind("grep").onChange(text);
          if (text === grep) setRound(round + 1);
        }}
      />
      <FilterBar clear={clear}>
        <PipelineFilter {...bind("pipeline")} />
        <ChoiceFilter label="Status" all="All statuses" choices={RUN_STATUSES} {...bind("status")} />
        <DateFilter since={bind("since")} until={bind("until")} />
        <Checkbox size="xs" label="Regular expression" {...flag("regex")} />
        <Checkbox size="xs" label="Match case" {...flag("case")} />
      </FilterBar>
      {grep ? (
        <Results query={query} round={round} />
      ) : (
        <EmptyState title="Search what blocks have printed" icon={TextSearch}>
          In all the runs that you may view, newest first.
        </EmptyState>
      )}
    </>
  );
}

/** A search reads many files, so it starts at Enter and not at every key. */
function SearchBox({ applied, apply }: { applied: string; apply: (text: string) => void }) {
  const [typed, type] = useState({ over: applied, text: applied });
  if (typed.over !== applied) type({ over: applied, text: applied });
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        apply(typed.text);
      }}
    >
      <Group gap="xs" mb="xs" wrap="nowrap" maw={640}>
        <TextInput
          size="xs"
          flex={1}
          aria-label="Text to find"
          placeholder="Text to find"
          leftSection={<Search size={13} />}
          value={typed.text}
          onChange={(event) => type({ over: applied, text: event.target.value })}
        />
        <Button type="submit">Search</Button>
      </Group>
    </form>
  );
}

function Results({ query, round }: { query: Query; round: number }) {
  const search = useInfiniteQuery({
    queryKey: ["logs", query, round],
    queryFn: ({ pageParam: cursor, signal }) =>
      answer(api.GET("/api/v1/logs", { params: { query: { ...query, cursor } }, signal })),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next_cursor,
    staleTime: Number.POSITIVE_INFINITY, // Back from a run finds the results as they were left.
    gcTime: 60_000,
    meta: { live: false },
  });
  if (search.isPending) return <LoadingState />;
  const pages = search.data?.pages ?? [];
  const matches = pages.flatMap((page) => page.items);
  const sum = (key: "runs_searched" | "unreadable") => pages.reduce((all, page) => all + page[key], 0);
  const last = pages.at(-1);
  const byRun = new Map<number, Match[]>();
  for (const match of matches) byRun.set(match.run_id, [...(byRun.get(match.run_id) ?? []), match]);
  const found = counted(matches.length, "line");
  return (
    <Stack gap="xs">
      {[...byRun].map(([id, ofRun]) => (
        <RunMatches key={id} matches={ofRun} />
      ))}
      {search.error && <Notice tone="bad">{search.error.message}</Notice>}
      {sum("unreadable") > 0 && (
        <Notice tone="warn" title={`${counted(sum("unreadable"), "log")} could not be read.`}>
          {pages.find((page) => page.error)?.error}
        </Notice>
      )}
      {last?.stopped && (
        <Notice
          tone="quiet"
          title="Stopped early."
          action={
            <Button variant="default" loading={search.isFetching} onClick={() => search.fetchNextPage()}>
              Search on
            </Button>
          }
        >
          {last.stopped === "time" ? "Its time was up" : "It had a full page"} in run {last.last_run_id}, with{" "}
          {found} found so far.
        </Notice>
      )}
      {last && !last.stopped && matches.length === 0 && <EmptyState title="No line matches" icon={SearchX} />}
      {last && !last.stopped && (
        <Text size="xs" c="dimmed" role="status">
          Found {found} in the logs of {counted(sum("runs_searched"), "run")}.
        </Text>
      )}
    </Stack>
  );
}

function RunMatches({ matches }: { matches: Match[] }) {
  const { run_id, pipeline, status, execution_date } = matches[0] as Match;
  return (
    <section aria-label={`Run ${run_id}`} className={classes.run}>
      <header>
        <TextLink to={paths.run(run_id)}>
          Run {run_id} of {pipeline}
        </TextLink>
        <StatusBadge status={status} />
        <Text span size="xs" c="dimmed" mr="auto">
          <Time value={execution_date} />
        </Text>
        <DownloadLogs runId={run_id} />
      </header>
      <ul>
        {matches.map(({ block, attempt, line, before, match, after }, index) => (
          <li key={index}>
            <Link
              className={classes.match}
              to={`${paths.run(run_id)}?${new URLSearchParams({ block, attempt: `${attempt}`, line: `${line}` })}`}
            >
              <span>
                {block}
                {attempt > 1 && ` #${attempt}`}:{line}
              </span>
              <span>
                {before}
                <mark>{match}</mark>
                {after}
              </span>
            </Link>
          </li>
        ))}
      </ul>
    </section>
  );
}
