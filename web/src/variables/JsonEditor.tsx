import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { json } from "@codemirror/lang-json";
import { bracketMatching, HighlightStyle, indentOnInput, syntaxHighlighting } from "@codemirror/language";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffect, useEffectEvent, useRef } from "react";
import { styleNonce } from "../lib/served";

const look = [
  EditorView.theme({
    "&": { border: "1px solid var(--mantine-color-default-border)", borderRadius: "6px", overflow: "hidden" },
    "&.cm-focused": { outline: "none", borderColor: "var(--accent)" },
    ".cm-scroller": {
      fontFamily: "var(--mantine-font-family-monospace)",
      fontSize: "12px",
      maxHeight: "360px",
    },
    ".cm-content": { minHeight: "120px", caretColor: "var(--text)" },
    ".cm-gutters": { background: "var(--surface-raised)", color: "var(--text-dim)", border: "none" },
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.propertyName, color: "var(--accent)" },
      { tag: tags.string, color: "var(--good)" },
      { tag: [tags.number, tags.bool, tags.null], color: "var(--warn)" },
    ]),
  ),
];

/** Even in plain text, Chromium carries the colour of a replaced selection over, as an inline style. */
const typeOverSelection = EditorView.domEventHandlers({
  beforeinput(event, view) {
    const selected = getSelection();
    if (event.inputType !== "insertText" || !event.data || selected?.type !== "Range") return false;
    const range = selected.getRangeAt(0);
    const from = view.posAtDOM(range.startContainer, range.startOffset);
    const to = view.posAtDOM(range.endContainer, range.endOffset);
    const insert = view.state.toText(event.data);
    view.dispatch({
      changes: { from, to, insert },
      selection: { anchor: from + insert.length },
      userEvent: "input.type",
      scrollIntoView: true,
    });
    return true;
  },
});

interface Props {
  label: string;
  text: string;
  onChange: (text: string) => void;
}

export default function JsonEditor({ label, text, onChange }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(null);
  const report = useEffectEvent(onChange);
  const firstText = useEffectEvent(() => text);

  useEffect(() => {
    const view = new EditorView({
      parent: frame.current as HTMLElement,
      doc: firstText(),
      extensions: [
        look,
        typeOverSelection,
        json(),
        lineNumbers(),
        history(),
        indentOnInput(),
        bracketMatching(),
        keymap.of([...defaultKeymap, ...historyKeymap]),
        EditorView.lineWrapping,
        EditorView.cspNonce.of(styleNonce),
        // In rich text, Chromium writes inline styles as you type, which the security policy refuses.
        EditorView.contentAttributes.of({
          "aria-label": label,
          tabindex: "0",
          contenteditable: "plaintext-only",
        }),
        EditorView.updateListener.of((update) => update.docChanged && report(update.state.doc.toString())),
      ],
    });
    editor.current = view;
    return () => view.destroy();
  }, [label]);

  useEffect(() => {
    const view = editor.current;
    // While it has the focus, the editor is ahead of `text`, not behind it.
    if (view && !view.hasFocus && view.state.doc.toString() !== text) {
      view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert: text } });
    }
  }, [text]);

  return <div ref={frame} />;
}
