import {
  Button,
  Checkbox,
  Group,
  MultiSelect,
  NativeSelect,
  TagsInput,
  Textarea,
  TextInput,
} from "@mantine/core";
import type { SyntheticEvent } from "react";
import { HINT_BELOW, MONOSPACE, TIME_INPUT } from "../forms/layout";
import { jsonOf, type RowValue, textOfValue, valueOfRow } from "./draft";
import { type Control, controlOf, descriptionOf, type Schema } from "./parameters";

interface Props {
  name: string;
  schema: Schema;
  /** What the form gives it, if anything. */
  given: RowValue | undefined;
  /** What it has otherwise. Undefined if nothing. */
  usual: unknown;
  /** Said of one that has neither. */
  ifAbsent: string;
  error?: string;
  onChange: (given: RowValue | undefined) => void;
}

// A browser reads half a date as none, which would leave the default in force. The server refuses this.
const HALF_TYPED: RowValue = { value: "half typed", as: "text" };

const exactly = (value: unknown): RowValue => ({ value: jsonOf(value), as: "json" });

export function ParameterField(props: Props) {
  const { name, given, usual, onChange } = props;
  const control = controlOf(props.schema);
  const value = given && valueOfRow(given);
  // These two cannot be typed, nor told from an empty field.
  const isBlank = value === null || value === "";
  const offersNull = control.isNullable && usual !== null && control.kind !== "choice";
  return (
    <Group gap={6} wrap="nowrap" align="start">
      <Input {...props} control={control} />
      {(isBlank || offersNull) && (
        <Button
          variant="subtle"
          flex="none"
          mt={26}
          aria-label={isBlank ? `Reset ${name}` : `Set to null: ${name}`}
          onClick={() => onChange(isBlank ? undefined : exactly(null))}
        >
          {isBlank ? "Reset" : "Set to null"}
        </Button>
      )}
    </Group>
  );
}

function Input({
  name,
  schema,
  given,
  usual,
  ifAbsent,
  error,
  onChange,
  control,
}: Props & { control: Control }) {
  const value = given && valueOfRow(given);
  const shown = given ? value : usual;
  const otherwise = usual === undefined ? ifAbsent : `Default: ${wordFor(usual)}`;
  const placeholder = given ? wordFor(value) : otherwise;
  const field = {
    label: name,
    labelProps: { style: { overflowWrap: "anywhere" } as const },
    description: descriptionOf(schema),
    "aria-required": usual === undefined,
    error,
    flex: 1,
    miw: 0,
    ...HINT_BELOW,
  };
  const type = (text: string, as?: RowValue["as"]) => onChange(text === "" ? undefined : { value: text, as });
  /** For a control that shows the default as its value. */
  const choose = (next: unknown) =>
    onChange(usual !== undefined && jsonOf(next) === jsonOf(usual) ? undefined : exactly(next));
  const text = typeof value === "string" ? value : value == null ? "" : jsonOf(value);
  const listed = Array.isArray(shown) ? shown : [];
  const options = (values: unknown[]) =>
    [...new Map(values.map((each) => [jsonOf(each), wordFor(each)]))].map(([json, label]) => ({
      value: json,
      label,
    }));

  if (control.kind === "flag" && typeof usual === "boolean" && typeof shown === "boolean") {
    return (
      <Checkbox
        size="xs"
        my={4}
        label={name}
        description={descriptionOf(schema)}
        error={error}
        checked={shown}
        onChange={(event) => choose(event.target.checked)}
      />
    );
  }
  switch (control.kind) {
    case "flag":
    case "choice":
      return (
        <NativeSelect
          {...field}
          // A stored value that is no longer a choice must not pass for another.
          data={[
            { value: "", label: otherwise },
            ...options([...control.choices, ...(given ? [value] : [])]),
          ]}
          value={given ? jsonOf(value) : ""}
          onChange={(event) => type(event.target.value, "json")}
        />
      );
    case "choices": {
      const all = [...control.choices, ...listed];
      return (
        <MultiSelect
          {...field}
          placeholder={shown === undefined ? ifAbsent : shown === null ? "null" : "Choose any"}
          data={options(all)}
          value={listed.map((each) => jsonOf(each))}
          onChange={(chosen) => choose(chosen.map((json) => all.find((each) => jsonOf(each) === json)))}
        />
      );
    }
    case "words":
      return (
        <TagsInput
          {...field}
          allowDuplicates
          placeholder={shown === undefined ? ifAbsent : "Add one with Enter"}
          value={listed.map(String)}
          onChange={choose}
        />
      );
    case "date":
    case "date-time": {
      const hasTime = control.kind === "date-time";
      const read = ({ currentTarget: input }: SyntheticEvent<HTMLInputElement>) => {
        const seconds = input.value.length === "2027-01-31T06:00".length ? ":00" : "";
        if (input.validity.badInput) onChange(HALF_TYPED);
        else type(input.value && hasTime ? `${input.value}${seconds}Z` : input.value, "text");
      };
      return (
        <TextInput
          {...field}
          {...(hasTime ? TIME_INPUT : { type: "date", max: "9999-12-31" })}
          step={hasTime && /:\d\d:(?!00)\d\d/.test(text) ? "any" : undefined}
          description={descriptionOf(schema, otherwise)}
          error={error && (text === HALF_TYPED.value ? "is not complete" : error)}
          value={hasTime ? inUtc(text) : /^\d{4}-\d\d-\d\d$/.test(text) ? text : ""}
          onChange={read}
          onKeyUp={(event) => event.currentTarget.value === "" && event.key !== "Tab" && read(event)}
        />
      );
    }
    case "text":
      // A field of one line would drop the line breaks.
      return text.includes("\n") ? (
        <Textarea {...field} autosize value={text} onChange={(event) => type(event.target.value, "text")} />
      ) : (
        <TextInput
          {...field}
          placeholder={placeholder}
          value={text}
          onChange={(event) => type(event.target.value, "text")}
        />
      );
    default:
      return (
        <TextInput
          {...field}
          styles={MONOSPACE}
          placeholder={placeholder}
          value={given?.value ?? ""}
          onChange={(event) => type(event.target.value, control.kind === "number" ? "json" : undefined)}
        />
      );
  }
}

function wordFor(value: unknown): string {
  if (value === "") return "empty text";
  return typeof value === "string" ? value : textOfValue(value);
}

function inUtc(moment: string): string {
  const time = /^\d{4}-\d\d-\d\d[T ]\d\d:/.test(moment) ? Date.parse(moment) : Number.NaN;
  return Number.isNaN(time) ? "" : new Date(time).toISOString().replace(/(:00)?\.000Z$|Z$/, "");
}
