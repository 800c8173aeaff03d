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
import { lazy, Suspense } from "react";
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
  valueOfText,
} from "./draft";

const JsonEditor = lazy(() => import("./JsonEditor"));
const MONOSPACE = { input: { fontFamily: "var(--mantine-font-family-monospace)", fontSize: 12 } };

interface Props {
  value: VariablesDraft;
  onChange: (value: VariablesDraft) => void;
  /** The pipeline's own, offered for overriding. */
  defaults: Variables;
  /** The server's objection. */
  error?: string;
}

export function VariablesEditor({ value, onChange, defaults, error }: Props) {
  const { variables, error: ownError } = read(value);
  const shownError = ownError ?? error;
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
        <Rows rows={value.rows} defaults={defaults} onChange={(rows) => onChange({ mode: "form", rows })} />
      )}
      {shownError && (
        <Input.Error role="alert" tabIndex={-1} data-fault>
          {shownError}
        </Input.Error>
      )}
    </Stack>
  );
}

function Rows(props: { rows: VariableRow[]; defaults: Variables; onChange: (rows: VariableRow[]) => void }) {
  const { rows, defaults, onChange } = props;
  const edit = (index: number, change: Partial<VariableRow>) =>
    onChange(rows.map((row, at) => (at === index ? { ...row, ...change } : row)));
  const inherited = Object.entries(defaults).filter(([name]) => !rows.some((row) => row.name === name));
  return (
    <Stack gap={6}>
      {rows.map((row, index) => (
        <Group key={index} gap={6} wrap="nowrap">
          <TextInput
            w="36%"
            aria-label={`Name of variable ${index + 1}`}
            placeholder="name"
            styles={MONOSPACE}
            value={row.name}
            error={Boolean(rowError(row, rows))}
            onChange={(event) => edit(index, { name: event.target.value })}
          />
          <TextInput
            flex={1}
            aria-label={`Value of variable ${index + 1}`}
            placeholder="value"
            styles={MONOSPACE}
            value={row.value}
            onChange={(event) => edit(index, { value: event.target.value })}
            rightSectionWidth={64}
            rightSectionPointerEvents="none"
            rightSection={<Text size="xs">{kindOf(valueOfText(row.value))}</Text>}
          />
          <ActionIcon
            aria-label={`Delete variable ${index + 1}`}
            onClick={() => onChange(rows.toSpliced(index, 1))}
          >
            <Trash2 size={14} />
          </ActionIcon>
        </Group>
      ))}
      {inherited.map(([name, value]) => (
        <Group key={name} gap={6} wrap="nowrap" c="dimmed">
          <Text w="36%" px={13} ff="monospace" size="xs" truncate>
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
          onClick={() => onChange([...rows, { name: "", value: "" }])}
        >
          Add variable
        </Button>
        {rows.length > 0 && (
          <Text size="xs" c="dimmed">
            To keep a number as text, put it in "quotes".
          </Text>
        )}
      </Group>
    </Stack>
  );
}
