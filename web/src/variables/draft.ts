/** Variables while they are being edited. Numbers keep their digits, however many there are. */
import { isLosslessNumber, parse, stringify } from "lossless-json";

export type Variables = Record<string, unknown>;
/** Without `as`, the text itself shows what it stands for. */
export type RowValue = { value: string; as?: "text" | "json" };
/** One whose name `isTyped` stays a row, even while that is a parameter's. */
export type VariableRow = RowValue & { name: string; isTyped?: boolean };
export type VariablesDraft = { mode: "form"; rows: VariableRow[] } | { mode: "json"; text: string };
export type Reading = { variables: Variables; error?: undefined } | { variables?: undefined; error: string };

export const NO_VARIABLES: VariablesDraft = { mode: "form", rows: [] };

export function jsonOf(value: unknown, indent?: number): string {
  return stringify(value, undefined, indent) ?? "null";
}

/** What a row's text stands for: JSON if it reads as JSON, and otherwise itself. */
export function valueOfText(text: string): unknown {
  const value = parsedOrText(text);
  // As a number, a version such as 3.10 or a hash such as 12e45 would come back as something else.
  return isLosslessNumber(value) && digitsOf(value.value) !== text.trim() ? text : value;
}

export function valueOfRow({ value, as }: RowValue): unknown {
  return as === "text" ? value : as === "json" ? parsedOrText(value) : valueOfText(value);
}

/** A number as the server keeps it. */
function digitsOf(number: string): string {
  return /^(0|-?[1-9]\d*|-?\d{1,15}\.0)$/.test(number) ? number : String(Number(number));
}

function parsedOrText(text: string): unknown {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/** Text is put in quotes only where it would otherwise come back as something else. */
export function textOfValue(value: unknown): string {
  if (isLosslessNumber(value)) return digitsOf(value.value);
  return typeof value === "string" && valueOfText(value) === value && !/[\r\n]/.test(value)
    ? value
    : jsonOf(value);
}

export function kindOf(value: unknown): string {
  if (value === null) return "null";
  if (isLosslessNumber(value) || typeof value === "number") return "number";
  if (Array.isArray(value)) return "list";
  return typeof value === "string" ? "text" : typeof value;
}

export function inForm(variables: Variables): VariablesDraft {
  return {
    mode: "form",
    rows: Object.entries(variables).map(([name, value]) => ({ name, value: textOfValue(value) })),
  };
}

export function inJson(variables: Variables): VariablesDraft {
  return { mode: "json", text: jsonOf(variables, 2) };
}

export function rowError(row: VariableRow, rows: VariableRow[]): string | undefined {
  if (row.name === "") return row.value === "" ? undefined : "A variable needs a name.";
  if (rows.find((each) => each.name === row.name) !== row) return `"${row.name}" is given twice.`;
  return nameError(row.name);
}

export function read(draft: VariablesDraft): Reading {
  if (draft.mode === "json") return readJson(draft.text);
  const error = draft.rows.map((row) => rowError(row, draft.rows)).find(Boolean);
  if (error) return { error };
  const named = draft.rows.filter((row) => row.name !== "");
  return { variables: Object.fromEntries(named.map((row) => [row.name, valueOfRow(row)])) };
}

function readJson(text: string): Reading {
  let value: unknown;
  try {
    value = text.trim() === "" ? {} : parse(text);
  } catch (error) {
    return { error: `This is not valid JSON: ${(error as Error).message}.` };
  }
  if (kindOf(value) !== "object")
    return { error: 'The JSON must be an object, such as {"schema": "public"}.' };
  const variables = value as Variables;
  const error = Object.keys(variables).map(nameError).find(Boolean);
  return error ? { error } : { variables };
}

function nameError(name: string): string | undefined {
  return /\s/.test(name) ? `The name "${name}" cannot hold whitespace.` : undefined;
}
