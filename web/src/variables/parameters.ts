/** Which control suits a parameter's JSON Schema. The server alone decides whether a value fits. */
import { jsonOf } from "./draft";

export type Schema = Record<string, unknown>;
export type Parameters = Record<string, Schema>;

export interface Control {
  kind: "text" | "date" | "date-time" | "number" | "flag" | "choice" | "choices" | "words" | "json";
  choices: unknown[];
  isNullable: boolean;
  /** What it takes, in a few words. */
  takes: string;
}

const FORMATS: Record<string, string> = {
  date: "A date",
  "date-time": "A date and time in UTC",
  time: "A time of day",
  email: "An email address",
  uri: "An address",
  uuid: "A UUID",
};
const BOUNDS = {
  minimum: "at least",
  exclusiveMinimum: "more than",
  maximum: "at most",
  exclusiveMaximum: "less than",
};

export function controlOf(whole: Schema): Control {
  const [schema, isNullable] = simplified(whole, whole);
  const control = (kind: Control["kind"], takes: string, choices: unknown[] = []) => ({
    kind,
    takes,
    choices,
    isNullable,
  });
  if (Array.isArray(schema.enum)) {
    const choices = isNullable && !schema.enum.includes(null) ? [...schema.enum, null] : schema.enum;
    return control("choice", "", choices);
  }
  switch (schema.type) {
    case "boolean":
      return control(isNullable ? "choice" : "flag", "", isNullable ? [true, false, null] : [true, false]);
    case "string": {
      const { format, pattern } = schema as { format?: string; pattern?: string };
      const takes = FORMATS[format ?? ""] ?? (pattern ? `Text that matches ${pattern}` : "Text");
      return control(format === "date" || format === "date-time" ? format : "text", takes);
    }
    case "integer":
    case "number": {
      const bounds = Object.entries(BOUNDS).flatMap(([key, words]) =>
        key in schema ? `${words} ${jsonOf(schema[key])}` : [],
      );
      return control(
        "number",
        [schema.type === "integer" ? "A whole number" : "A number", ...bounds].join(", "),
      );
    }
    case "array": {
      const [items] = simplified(asSchema(schema.items), whole);
      if (Array.isArray(items.enum)) return control("choices", "", items.enum);
      return items.type === "string"
        ? control("words", "A list of texts")
        : control("json", "A list, as JSON");
    }
    default:
      return control("json", schema.type === "object" ? "A mapping, as JSON" : "Text or JSON");
  }
}

export function descriptionOf(schema: Schema, ...more: string[]): string {
  const parts = [schema.title, schema.description, controlOf(schema).takes, ...more].filter(Boolean);
  return parts
    .map((part) =>
      String(part)
        .trim()
        .replace(/(?<![.?!$])$/, "."),
    )
    .join(" ");
}

function asSchema(part: unknown): Schema {
  return typeof part === "object" && part ? (part as Schema) : {};
}

/** With its `$ref` followed and without its null, and whether it had one. The server refuses a circle. */
function simplified({ $ref, anyOf, oneOf, ...own }: Schema, whole: Schema): [Schema, boolean] {
  if (typeof $ref === "string") {
    const steps = $ref.split("/").slice(1);
    const [target, isNullable] = simplified(
      steps.reduce((part, step) => asSchema(part[step]), whole),
      whole,
    );
    return [{ ...target, ...own }, isNullable];
  }
  const forms = ((anyOf ?? oneOf ?? []) as unknown[]).map(asSchema);
  const [form, ...otherForms] = forms.filter(({ type }) => type !== "null");
  if (form && !otherForms.length) {
    const [only, isNullable] = simplified(form, whole);
    return [{ ...only, ...own }, isNullable || forms.length > 1];
  }
  const types = [own.type ?? []].flat();
  const [type, ...otherTypes] = types.filter((each) => each !== "null");
  return [{ ...own, type: otherTypes.length ? undefined : type }, types.includes("null")];
}
