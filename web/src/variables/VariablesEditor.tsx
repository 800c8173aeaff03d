import {
  ActionIcon,
  Button,
  Group,
  Input,
  SegmentedControl,
  Skeleton,
  Stack,
  Text,
  TextInput,
} from "@mantine/core";
import { Plus, Trash2 } from "lucide-react";
import { Suspense } from "react";
import { lazyPart } from "../app/lazyPart";
import { MONOSPACE } from "../forms/layout";
import { isWithin } from "../forms/refusal";
import {
  inForm,
  inJson,
  kindOf,
  read,
  rowError,
  textOfValue,
  type VariableRow,
  type Variables,
  type VariablesDraft,
  valueOfRow,
} from "./draft";
import { ParameterField } from "./ParameterField";
import type { Parameters } from "./parameters";

const JsonEditor = lazyPart(() => import("./JsonEditor"));

interface Props {
  value: VariablesDraft;
  onChange: (value: VariablesDraft) => void;
  /** The pipeline's own, offered for overriding. */
  defaults: Variables;
  parameters: Parameters;
  /** What to say of a parameter that has no value. */
  ifAbsent?: string;
  /** The server's objections, by key. */
  faults: Record<string, string>;
}

export function VariablesEditor({
  value,
  onChange,
  defaults,
  parameters,
  ifAbsent = "Required",
  faults,
}: Props) {
  const { variables, error: ownError } = read(value);
  const rows = value.mode === "form" ? value.rows : [];
  const fields = value.mode === "form" ? Object.keys(parameters) : [];
  const { atName, others } = placed(faults, [...fields, ...rows.map((row) => row.name)]);
  const shownError = ownError ?? others.join("; ");
  const setRows = (next: VariableRow[]) => onChange({ mode: "form", rows: next });
  return (
    <Stack gap="xs">
      <Group justify="space-between">
        <SegmentedControl
          size="xs"
          aria-label="How to edit the variables"
          value={value.mode}
          data={[
            // Switching would drop what cannot be read, so that must be mended first.
            { value: "form", label: "Form", disabled: !variables && value.mode !== "form" },
            { value: "json", label: "JSON", disabled: !variables && value.mode !== "json" },
          ]}
          onChange={(mode) => variables && onChange(mode === "json" ? inJson(variables) : inForm(variables))}
        />
        {value.mode === "json" && (
          <Button
            variant="default"
            disabled={!variables}
            onClick={() => variables && onChange(inJson(variables))}
          >
            Format JSON
          </Button>
        )}
      </Group>
      {value.mode === "json" ? (
        <Suspense fallback={<Skeleton h={122} />}>
          <JsonEditor
            label="Variables as JSON"
            text={value.text}
            onChange={(text) => onChange({ mode: "json", text })}
          />
        </Suspense>
      ) : (
        <>
          {Object.entries(parameters).map(([name, schema]) => {
            const index = rows.findIndex((row) => row.name === name && !row.isTyped);
            const place = index < 0 ? rows.length : index;
            return (
              <ParameterField
                key={name}
                name={name}
                schema={schema}
                given={rows[index]}
                usual={Object.hasOwn(defaults, name) ? defaults[name] : undefined}
                ifAbsent={ifAbsent}
                error={atName.get(name)}
                onChange={(given) =>
                  setRows(rows.toSpliced(place, 1, ...(given ? [{ name, ...given }] : [])))
                }
              />
            );
          })}
          <Rows rows={rows} defaults={defaults} fields={fields} faults={atName} onChange={setRows} />
        </>
      )}
      {shownError && (
        <Input.Error role="alert" tabIndex={-1} data-fault>
          {shownError}
        </Input.Error>
      )}
    </Stack>
  );
}

/** The objections to variables, by the name that each is about. A name may hold dots, so the longest counts. */
function placed(faults: Record<string, string>, names: string[]) {
  const [atName, others] = [new Map<string, string>(), [] as string[]];
  const longestFirst = names.toSorted((one, other) => other.length - one.length);
  for (const [key, message] of Object.entries(faults).filter(([each]) => isWithin(each, "variables"))) {
    const name = longestFirst.find((each) => isWithin(key, `variables.${each}`));
    const part = key.slice(`variables.${name ?? ""}`.length).replace(/^\./, "");
    const said = part ? `${part}: ${message}` : message;
    if (name === undefined) others.push(said);
    else atName.set(name, atName.has(name) ? `${atName.get(name)}; ${said}` : said);
  }
  return { atName, others };
}

interface RowsProps {
  rows: VariableRow[];
  defaults: Variables;
  /** The names that have a field of their own. */
  fields: string[];
  faults: Map<string, string>;
  onChange: (rows: VariableRow[]) => void;
}

function Rows({ rows, defaults, fields, faults, onChange }: RowsProps) {
  const shown = [...rows.entries()].filter(([, row]) => row.isTyped || !fields.includes(row.name));
  const edit = (index: number, change: Partial<VariableRow>) =>
    onChange(rows.map((row, at) => (at === index ? { ...row, ...change } : row)));
  const inherited = Object.entries(defaults).filter(
    ([name]) => !fields.includes(name) && !rows.some((row) => row.name === name),
  );
  return (
    <Stack gap={6}>
      {shown.map(([index, row], place) => (
        <Group key={place} gap={6} wrap="nowrap" align="start">
          <TextInput
            w="36%"
            aria-label={`Name of variable ${place + 1}`}
            placeholder="name"
            styles={MONOSPACE}
            value={row.name}
            error={faults.get(row.name) ?? Boolean(rowError(row, rows))}
            onChange={(event) => edit(index, { name: event.target.value, isTyped: true })}
          />
          <TextInput
            flex={1}
            aria-label={`Value of variable ${place + 1}`}
            placeholder="value"
            styles={MONOSPACE}
            value={row.value}
            onChange={(event) => edit(index, { value: event.target.value })}
            rightSectionWidth={64}
            rightSectionPointerEvents="none"
            rightSection={<Text size="xs">{kindOf(valueOfRow(row))}</Text>}
          />
          <ActionIcon
            mt={4}
            aria-label={`Delete variable ${place + 1}`}
            onClick={() => onChange(rows.toSpliced(index, 1))}
          >
            <Trash2 size={14} />
          </ActionIcon>
        </Group>
      ))}
      {inherited.map(([name, value]) => (
        <Group key={name} gap={6} wrap="nowrap" c="dimmed">
          <Text w="36%" px={13} ff="monospace" size="xs" truncate title={name}>
            {name}
          </Text>
          <Text flex={1} px={13} ff="monospace" size="xs" truncate>
            {textOfValue(value)}
          </Text>
          <Button
            variant="subtle"
            aria-label={`Override ${name}`}
            onClick={() => onChange([...rows, { name, value: textOfValue(value) }])}
          >
            Override
          </Button>
        </Group>
      ))}
      <Group gap="sm">
        <Button
          variant="default"
          leftSection={<Plus size={14} />}
          onClick={() => onChange([...rows, { name: "", value: "", isTyped: true }])}
        >
          Add variable
        </Button>
        {shown.length > 0 && (
          <Text size="xs" c="dimmed">
            To keep a number as text, put it in "quotes".
          </Text>
        )}
      </Group>
    </Stack>
  );
}
