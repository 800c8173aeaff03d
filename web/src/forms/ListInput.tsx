import { TagsInput, type TagsInputProps } from "@mantine/core";

type Props = TagsInputProps & { value: string[]; onChange: (items: string[]) => void };

/** For items that may hold a comma. Only what is newly typed is split. */
export function ListInput({ split, onChange, ...props }: Props & { split: (typed: string) => string[] }) {
  const itemsOf = (text: string) =>
    props.value.includes(text) ? text : split(text).flatMap((item) => item.trim() || []);
  return (
    <TagsInput splitChars={[]} onChange={(all) => onChange([...new Set(all.flatMap(itemsOf))])} {...props} />
  );
}

export function PatternsInput(props: Props) {
  return <ListInput split={patternsIn} {...props} />;
}

/** `*.csv, *.json` and `*.{csv,json}` would each match nothing. A comma of a file's name is written `[,]`. */
function patternsIn(typed: string): string[] {
  return typed.split(/[,;](?![^[]*\]|[^{]*\})|(?<=\*\.\w+)\s+(?=\*)/).flatMap((pattern) => {
    const [, before, choices, after] = /^([^{]*)\{([^{}]*,[^{}]*)\}([^{]*)$/.exec(pattern) ?? [];
    return choices?.split(",").map((choice) => `${before}${choice.trim()}${after}`) ?? pattern;
  });
}
